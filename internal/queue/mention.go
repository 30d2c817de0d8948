package queue

import (
	"bytes"

	"github.com/google/uuid"
)

const idLen = 36

// A Mention is a UUID that stands where a temporary id may.
type Mention struct {
	ID ID
	At int64 // in the body
	In Place
}

// A Place decides how the server's id is written. The numbers are stored.
type Place int64

const (
	InURL      Place = iota // anywhere after the origin
	InJSON                  // a whole string
	InJSONKey               // a whole member name
	InForm                  // a whole value of a urlencoded form, or part of a path in one
	InPart                  // a whole text part of a multipart body, or part of a path in one
	InJSONPath              // part of a path or a file name in a string
)

// URLMentions lists the UUIDs in a URL.
func URLMentions(url string) (found []Mention) {
	text := []byte(url[len(Origin(url)):])
	for at := nextUUID(text, 0); at >= 0; at = nextUUID(text, at+idLen) {
		found = append(found, Mention{ID: idAt(text, at)})
	}
	return found
}

func idAt(text []byte, at int) ID {
	id, _ := uuid.ParseBytes(text[at : at+idLen]) // nextUUID has checked it
	return id
}

// nextUUID is the index of the first UUID at or after from, or -1.
func nextUUID(text []byte, from int) int {
	for at := from; at+idLen <= len(text); {
		// Most text is skipped 36 bytes at a time: a UUID has only hex digits and dashes.
		end := at + idLen
		i := end
		for i > at && (isHex(text[i-1]) || text[i-1] == '-') {
			i--
		}
		if i > at {
			at = i
			continue
		}
		if isUUID(text[at:end]) {
			return at
		}
		// The next UUID has its first dash after this one's would be.
		dash := bytes.IndexByte(text[at+9:], '-')
		if dash < 0 {
			break
		}
		at += 1 + dash
	}
	return -1
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }

func isUUID(text []byte) bool {
	for i, c := range text {
		if (c == '-') != (i == 8 || i == 13 || i == 18 || i == 23) {
			return false
		}
	}
	return true
}
