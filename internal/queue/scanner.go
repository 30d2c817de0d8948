package queue

import (
	"bytes"
	"cmp"
	"strings"
)

// A Scanner finds the Mentions in a body that is fed to it piece by piece, so that a body of any size
// costs the same memory.
type Scanner struct {
	Found []Mention
	// Observer, if it is set before the first Write, is shown the texts too.
	Observer  Observer
	mediaType string // of a body that is not multipart, until the Observer has been told

	text      textScanner // the body, or its current part
	delimiter []byte      // nil unless the body is multipart
	observed  bool        // the current text is shown to the Observer
	inHeaders bool        // between a delimiter and the blank line
	rest      []byte      // multipart bytes not yet looked at
	restAt    int64
}

// An Observer is shown a body's texts: the body itself, or each part of a multipart body that is no file.
type Observer interface {
	// Begin starts a text. The field is empty unless it is a part.
	Begin(mediaType, field string)
	Write(piece []byte)
}

const maxPartHeaders = 16 << 10

// NewScanner returns nil for a type of body that is a file.
func NewScanner(contentType string) *Scanner {
	s := new(Scanner)
	if boundary := Boundary(contentType); boundary != "" {
		// The first delimiter has no line break of its own.
		s.delimiter, s.rest, s.restAt = []byte("\r\n--"+boundary), []byte("\r\n"), -2
		return s
	}
	s.mediaType = mediaType(contentType)
	if s.text.format = formatOf(s.mediaType); s.text.format != opaque || s.mediaType == "application/graphql" {
		return s
	}
	return nil
}

// IsText reports whether a body of this type can be shown as text.
func IsText(contentType string) bool {
	media := mediaType(contentType)
	return formatOf(media) != opaque || strings.HasPrefix(media, "text/") || strings.HasSuffix(media, "xml")
}

// IsMultipart reports whether the same content has other bytes each time that a browser encodes it.
func IsMultipart(contentType string) bool {
	return strings.HasPrefix(mediaType(contentType), "multipart/")
}

// Boundary is what separates the parts of a multipart body. It is empty for other types.
func Boundary(contentType string) string {
	if !IsMultipart(contentType) {
		return ""
	}
	return parameter(contentType, "boundary")
}

func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

func parameter(header, name string) string {
	for _, field := range strings.Split(header, ";")[1:] {
		if key, value, _ := strings.Cut(field, "="); strings.EqualFold(strings.TrimSpace(key), name) {
			return strings.Trim(value, `" `)
		}
	}
	return ""
}

// Write feeds the next piece of the body.
func (s *Scanner) Write(piece []byte) {
	if s.delimiter == nil {
		if s.Observer != nil && s.mediaType != "" {
			s.Observer.Begin(s.mediaType, "")
			s.mediaType, s.observed = "", true
		}
		s.writeText(piece)
		return
	}
	s.rest = append(s.rest, piece...)
	unread := s.rest
	for {
		used, more := s.step(unread)
		unread, s.restAt = unread[used:], s.restAt+int64(used)
		if !more {
			break
		}
	}
	s.rest = s.rest[:copy(s.rest, unread)]
}

func (s *Scanner) writeText(piece []byte) {
	if s.text.write(piece, &s.Found); s.observed {
		s.Observer.Write(piece)
	}
}

// step reads up to the end of a part's headers or of its content, or as far as is safe if neither is in sight.
func (s *Scanner) step(unread []byte) (used int, more bool) {
	if s.inHeaders {
		end := bytes.Index(unread, []byte("\r\n\r\n"))
		if end < 0 {
			s.inHeaders = len(unread) <= maxPartHeaders
			return 0, !s.inHeaders
		}
		s.inHeaders = false
		format, media, name := readPartHeaders(string(unread[:end]))
		s.text = textScanner{format: format, at: s.restAt + int64(end) + 4}
		if s.observed = s.Observer != nil && format != opaque; s.observed {
			s.Observer.Begin(media, cmp.Or(name, "?"))
		}
		return end + 4, true
	}
	end := bytes.Index(unread, s.delimiter)
	if end < 0 {
		used = max(0, len(unread)-len(s.delimiter))
		s.writeText(unread[:used])
		return used, false
	}
	s.writeText(unread[:end])
	s.text.close(&s.Found)
	s.text, s.inHeaders, s.observed = textScanner{}, true, false
	return end + len(s.delimiter), true
}

// Close says that the body has ended.
func (s *Scanner) Close() {
	if s.delimiter == nil {
		s.text.close(&s.Found)
	}
}

// readPartHeaders leaves files alone. A JSON Blob that was given no name is data, though FormData calls it "blob".
func readPartHeaders(headers string) (f format, media, name string) {
	var disposition string
	for _, line := range strings.Split(headers, "\r\n") {
		switch header, value, _ := strings.Cut(line, ":"); strings.ToLower(header) {
		case "content-disposition":
			disposition, name = strings.ToLower(value), parameter(value, "name")
		case "content-type":
			media = mediaType(value)
		}
	}
	switch {
	case strings.Contains(disposition, "filename=") || strings.Contains(disposition, "filename*="):
		if formatOf(media) == jsonText && parameter(disposition, "filename") == "blob" {
			return jsonText, media, name
		}
		return opaque, media, name
	case media == "" || media == "text/plain":
		return field, media, name
	}
	return formatOf(media), media, name
}

type format uint8

const (
	opaque    format = iota
	jsonText         // JSON by its type
	plainText        // JSON if it starts like JSON: fetch calls every string text/plain
	formText
	field    // a multipart field: an id or a path if it is short, or else like plainText
	pathText // a short field that is no JSON
)

func formatOf(media string) format {
	switch {
	case strings.Contains(media, "json"): // as in application/x-amz-json-1.1
		return jsonText
	case media == "text/plain":
		return plainText
	case media == "application/x-www-form-urlencoded":
		return formText
	}
	return opaque
}
