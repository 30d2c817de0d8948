package queue

import (
	"bytes"
	"strings"
)

// A Scanner finds the Mentions in a body that is fed to it piece by piece, so that a body of any size
// costs the same memory.
type Scanner struct {
	Found []Mention

	text      textScanner // the body, or its current part
	delimiter []byte      // nil unless the body is multipart
	inHeaders bool        // between a delimiter and the blank line
	rest      []byte      // multipart bytes not yet looked at
	restAt    int64
}

const maxPartHeaders = 16 << 10

// NewScanner returns nil for a type of body that holds no temporary ids.
func NewScanner(contentType string) *Scanner {
	s := new(Scanner)
	if boundary := Boundary(contentType); boundary != "" {
		// The first delimiter has no line break of its own.
		s.delimiter, s.rest, s.restAt = []byte("\r\n--"+boundary), []byte("\r\n"), -2
		return s
	} else if s.text.format = formatOf(mediaType(contentType)); s.text.format != opaque {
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
		s.text.write(piece, &s.Found)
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

// step reads up to the end of a part's headers or of its content, or as far as is safe if neither is in sight.
func (s *Scanner) step(unread []byte) (used int, more bool) {
	if s.inHeaders {
		end := bytes.Index(unread, []byte("\r\n\r\n"))
		if end < 0 {
			s.inHeaders = len(unread) <= maxPartHeaders
			return 0, !s.inHeaders
		}
		s.inHeaders = false
		s.text = textScanner{format: partFormat(string(unread[:end])), at: s.restAt + int64(end) + 4}
		return end + 4, true
	}
	end := bytes.Index(unread, s.delimiter)
	if end < 0 {
		used = max(0, len(unread)-len(s.delimiter))
		s.text.write(unread[:used], &s.Found)
		return used, false
	}
	s.text.write(unread[:end], &s.Found)
	s.text.close(&s.Found)
	s.text, s.inHeaders = textScanner{}, true
	return end + len(s.delimiter), true
}

// Close says that the body has ended.
func (s *Scanner) Close() {
	if s.delimiter == nil {
		s.text.close(&s.Found)
	}
}

// partFormat leaves files alone. A JSON Blob that was given no name is data, though FormData calls it "blob".
func partFormat(headers string) format {
	var disposition, media string
	for _, line := range strings.Split(strings.ToLower(headers), "\r\n") {
		switch name, value, _ := strings.Cut(line, ":"); name {
		case "content-disposition":
			disposition = value
		case "content-type":
			media = mediaType(value)
		}
	}
	if strings.Contains(disposition, "filename=") || strings.Contains(disposition, "filename*=") {
		if formatOf(media) == jsonText && parameter(disposition, "filename") == "blob" {
			return jsonText
		}
		return opaque
	}
	if media == "" || media == "text/plain" {
		return field
	}
	return formatOf(media)
}

type format uint8

const (
	opaque    format = iota
	jsonText         // JSON by its type
	plainText        // JSON if it starts like JSON: fetch calls every string text/plain
	formText
	field // a multipart field: one id, or else like plainText
)

func formatOf(media string) format {
	switch {
	case strings.HasSuffix(media, "json"):
		return jsonText
	case media == "text/plain":
		return plainText
	case media == "application/x-www-form-urlencoded":
		return formText
	}
	return opaque
}

// A textScanner judges each UUID by the bytes around it, which is enough: in valid JSON, a UUID
// between an unescaped quote and another can only be a whole string.
type textScanner struct {
	format  format
	window  []byte
	at      int64 // of window[0] in the body
	from    int   // where in window the search goes on
	pending bool  // the last Mention is a member's name if a colon comes next
}

func (t *textScanner) write(piece []byte, found *[]Mention) {
	if t.format == opaque {
		return
	}
	t.window = append(t.window, piece...)
	if t.format == field && len(t.window) <= idLen {
		return
	}
	t.search(false, found)
	// Keep what may be the start of a UUID, and the two bytes before it.
	t.from = max(t.from, len(t.window)-idLen)
	drop := max(0, t.from-2)
	t.window = t.window[:copy(t.window, t.window[drop:])]
	t.at, t.from = t.at+int64(drop), t.from-drop
}

func (t *textScanner) close(found *[]Mention) {
	if t.format == field && len(t.window) == idLen && nextUUID(t.window, 0) == 0 {
		*found = append(*found, Mention{idAt(t.window, 0), t.at, InPart})
	} else if t.format != opaque {
		t.search(true, found)
	}
}

func (t *textScanner) search(last bool, found *[]Mention) {
	if t.format == field || t.format == plainText {
		t.sniff()
	}
	for t.format == jsonText || t.format == formText {
		if t.pending {
			rest := bytes.TrimLeft(t.window[t.from:], " \t\r\n")
			t.from, t.pending = len(t.window)-len(rest), len(rest) == 0
			if !t.pending && rest[0] == ':' {
				(*found)[len(*found)-1].In = InJSONKey
			}
		}
		at := nextUUID(t.window, t.from)
		end := at + idLen
		if at < 0 || end == len(t.window) && !last {
			return
		}
		t.from = end
		before, after := t.window[:at], t.window[end:]
		switch {
		case t.format == formText && endsWith(before, '=') && (len(after) == 0 || after[0] == '&'):
			*found = append(*found, Mention{idAt(t.window, at), t.at + int64(at), InForm})
		case t.format == jsonText && endsWith(before, '"') && !endsWith(before[:at-1], '\\') && len(after) > 0 && after[0] == '"':
			*found = append(*found, Mention{idAt(t.window, at), t.at + int64(at), InJSON})
			t.from, t.pending = end+1, true
		}
	}
}

func (t *textScanner) sniff() {
	t.format = plainText
	for _, c := range t.window {
		switch c {
		case ' ', '\t', '\r', '\n', 0xef, 0xbb, 0xbf: // the last three make a byte order mark
		case '{', '[':
			t.format = jsonText
			return
		default:
			t.format = opaque
			return
		}
	}
}

func endsWith(text []byte, c byte) bool { return len(text) > 0 && text[len(text)-1] == c }
