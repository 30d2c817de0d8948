package queue

import (
	"bytes"
	"strings"
)

const (
	// maxPathField is the longest multipart field that may be a path.
	maxPathField = 1 << 10
	// context is how many bytes on either side of a UUID it is judged by: enough for "%2F".
	context = 3
)

// A textScanner judges each UUID by the bytes around it. That is enough: in valid JSON, a UUID between an unescaped
// quote and another can only be a whole string. A UUID that is joined to its neighbours as in a path or a file name
// counts too, since a URL with that path would have it replaced. One inside a sentence does not.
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
	if t.format == field && len(t.window) <= maxPathField {
		return
	}
	t.search(false, found)
	// Keep what may be a UUID that is yet to be judged, and the bytes before it.
	t.from = max(t.from, len(t.window)-idLen-context)
	drop := max(0, t.from-context)
	t.window = t.window[:copy(t.window, t.window[drop:])]
	t.at, t.from = t.at+int64(drop), t.from-drop
}

func (t *textScanner) close(found *[]Mention) {
	if isJSON, _ := StartsLikeJSON(t.window); t.format == field && !isJSON {
		t.format = pathText
	}
	if t.format != opaque {
		t.search(true, found)
	}
}

func (t *textScanner) search(last bool, found *[]Mention) {
	if t.format == field || t.format == plainText {
		t.sniff()
	}
	for t.format == jsonText || t.format == formText || t.format == pathText {
		if t.pending {
			rest := bytes.TrimLeft(t.window[t.from:], " \t\r\n")
			t.from, t.pending = len(t.window)-len(rest), len(rest) == 0
			if !t.pending && rest[0] == ':' {
				(*found)[len(*found)-1].In = InJSONKey
			}
		}
		at := nextUUID(t.window, t.from)
		end := at + idLen
		if at < 0 || end+context > len(t.window) && !last {
			return
		}
		t.from = end
		if place, ok := t.placeOf(string(t.window[max(0, at-context):at]), string(t.window[end:min(end+context, len(t.window))])); ok {
			*found = append(*found, Mention{idAt(t.window, at), t.at + int64(at), place})
			if place == InJSON {
				t.from, t.pending = end+1, true
			}
		}
	}
}

// placeOf takes the bytes on either side of a UUID.
func (t *textScanner) placeOf(before, after string) (Place, bool) {
	const joiners = "/._-"
	joinedBefore := before != "" && strings.IndexByte(joiners, before[len(before)-1]) >= 0
	joinedAfter := after != "" && strings.IndexByte(joiners, after[0]) >= 0 && !strings.HasPrefix(after, ". ")
	switch t.format {
	case formText:
		starts := joinedBefore || strings.HasSuffix(before, "=") || strings.EqualFold(before, "%2F")
		return InForm, starts && (joinedAfter || after == "" || after[0] == '&' || strings.EqualFold(after, "%2F"))
	case pathText:
		return InPart, (joinedBefore || before == "") && (joinedAfter || after == "")
	}
	opens, closes := strings.HasSuffix(before, `"`) && !strings.HasSuffix(before, `\"`), strings.HasPrefix(after, `"`)
	if opens && closes {
		return InJSON, true
	}
	return InJSONPath, (opens || joinedBefore) && (closes || joinedAfter || strings.HasPrefix(after, `\/`) || strings.HasPrefix(after, "?"))
}

func (t *textScanner) sniff() {
	switch isJSON, known := StartsLikeJSON(t.window); {
	case !known:
		t.format = plainText
	case isJSON:
		t.format = jsonText
	default:
		t.format = opaque
	}
}

// StartsLikeJSON reports whether text starts as an object or an array does. That is not known of white space alone.
func StartsLikeJSON(text []byte) (isJSON, known bool) {
	for _, c := range text {
		switch c {
		case ' ', '\t', '\r', '\n', 0xef, 0xbb, 0xbf: // the last three make a byte order mark
		default:
			return c == '{' || c == '[', true
		}
	}
	return false, false
}
