package jsontext

import "strings"

// Valid reports whether text is one JSON value. Parse is lenient, so text from a disk or a server needs
// this before it is passed on as JSON.
func Valid(text string) bool {
	c := cursor{rest: text}
	c.value()
	c.skip(space)
	return !c.bad && c.rest == ""
}

const space, digits = " \t\r\n", "0123456789"

type cursor struct {
	rest string
	bad  bool
}

// take passes one byte, if it is one of these.
func (c *cursor) take(among string) bool {
	for i := 0; i < len(among) && !c.bad && c.rest != ""; i++ {
		if among[i] == c.rest[0] {
			c.rest = c.rest[1:]
			return true
		}
	}
	return false
}

func (c *cursor) need(among string) { c.bad = !c.take(among) }

func (c *cursor) skip(among string) {
	for c.take(among) {
	}
}

func (c *cursor) value() {
	c.skip(space)
	for _, word := range [...]string{"true", "false", "null"} {
		if rest, ok := strings.CutPrefix(c.rest, word); ok {
			c.rest = rest
			return
		}
	}
	switch {
	case c.take("{"):
		c.list("}")
	case c.take("["):
		c.list("]")
	case c.take(`"`):
		c.text()
	default:
		c.number()
	}
}

func (c *cursor) list(end string) {
	if c.skip(space); c.take(end) {
		return
	}
	for more := true; more; more = c.take(",") {
		if c.skip(space); end == "}" {
			c.need(`"`)
			c.text()
			c.skip(space)
			c.need(":")
		}
		c.value()
		c.skip(space)
	}
	c.need(end)
}

func (c *cursor) text() {
	for !c.bad {
		plain, rest := 0, c.rest
		for plain < len(rest) && rest[plain] >= ' ' && rest[plain] != '"' && rest[plain] != '\\' {
			plain++
		}
		if c.rest = rest[plain:]; c.take(`"`) {
			return
		}
		if c.need(`\`); !c.take("u") {
			c.need(`"\/bfnrt`)
			continue
		}
		for range 4 {
			c.need(digits + "abcdefABCDEF")
		}
	}
}

func (c *cursor) number() {
	if c.take("-"); !c.take("0") {
		c.digits()
	}
	if c.take(".") {
		c.digits()
	}
	if c.take("eE") {
		c.take("+-")
		c.digits()
	}
}

func (c *cursor) digits() {
	c.need(digits)
	c.skip(digits)
}

// IsObject reports whether text is a valid JSON object.
func IsObject(text string) bool { return Valid(text) && text[0] == '{' }
