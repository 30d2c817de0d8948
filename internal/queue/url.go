package queue

import (
	"strconv"
	"strings"
)

// URLs come here absolute and normalised by the browser, so plain string work is enough. net/url would
// add 40 KB to the module.

// Origin is the scheme, host and port of an absolute URL.
func Origin(url string) string {
	_, rest, _ := strings.Cut(url, "//")
	if slash := strings.IndexByte(rest, '/'); slash >= 0 {
		return url[:len(url)-len(rest)+slash]
	}
	return url
}

// Path is a URL without its query, its fragment and a final slash.
func Path(url string) string {
	if end := strings.IndexAny(url, "?#"); end >= 0 {
		url = url[:end]
	}
	return strings.TrimSuffix(url, "/")
}

// Under reports whether a path is parent, or lies below it.
func Under(path, parent string) bool {
	rest, ok := strings.CutPrefix(path, parent)
	return ok && (rest == "" || rest[0] == '/')
}

// Escape percent-encodes text for any part of a URL or a form.
func Escape(text string) string {
	const hex = "0123456789ABCDEF"
	var out []byte
	for _, c := range []byte(text) {
		if letter := c | 0x20; 'a' <= letter && letter <= 'z' || '0' <= c && c <= '9' || strings.IndexByte("-._~", c) >= 0 {
			out = append(out, c)
		} else {
			out = append(out, '%', hex[c>>4], hex[c&15])
		}
	}
	return string(out)
}

// Unescape is the reverse of Escape. A percent sign that starts no escape stays as it is.
func Unescape(text string) string {
	var out []byte
	for i := 0; i < len(text); i++ {
		if c, err := strconv.ParseUint(text[i+1:min(i+3, len(text))], 16, 8); text[i] == '%' && i+2 < len(text) && err == nil {
			out, i = append(out, byte(c)), i+2
		} else {
			out = append(out, text[i])
		}
	}
	return string(out)
}
