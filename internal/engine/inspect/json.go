package inspect

import (
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	// maxDocument is how much of a GraphQL document is looked at.
	maxDocument = 256 << 10
	// maxIDs is how many records of one body have their ids noted.
	maxIDs = 100
)

// A jsonReader follows the members of a JSON text, piece by piece. It keeps only the few values that matter.
type jsonReader struct {
	idName string

	depth, topDepth  int // topDepth is that of the top object's members: 2 in an array of objects
	inString, escape bool
	text             []byte // of the string or number being read, as far as it is kept
	keep             int    // how much of it to keep
	role             role   // of the value that comes next, or is being read
	name             string // of a secret member
	secretDepth      int    // of the outermost open object or array that is a secret member's value, or 0

	secret        Reason
	ids           []string
	hasOperator   bool
	query, opName string
	notGraphQL    bool   // the top object has a member that no GraphQL request has
	graphQL       Reason // of the requests that have ended
	hasMutation   bool
}

type role uint8

const (
	memberName role = iota // or an element of an array
	plainValue
	secretValue
	idValue
	queryValue
	opNameValue
)

func (j *jsonReader) write(piece []byte) {
	for i := 0; i < len(piece); i++ {
		if j.inString {
			i += j.readString(piece[i:])
			continue
		}
		switch c := piece[i]; c {
		case '"':
			j.inString, j.text, j.keep = true, j.text[:0], j.role.bytesToKeep()
		case ':':
			j.role, j.text = j.roleOfMember(), j.text[:0]
		case '{', '[':
			if j.depth++; c == '{' && j.topDepth == 0 {
				j.topDepth = j.depth
			}
			if j.role == secretValue && j.secretDepth == 0 {
				j.secretDepth = j.depth
			}
			j.role, j.text = memberName, j.text[:0]
		case ',':
			j.endValue()
		case '}', ']':
			if j.endValue(); c == '}' && j.depth == j.topDepth {
				j.endTopObject()
			}
			if j.depth == j.secretDepth {
				j.secretDepth = 0
			}
			j.depth--
		default:
			inNumber := c == '-' || '0' <= c && c <= '9' || len(j.text) > 0 && c > ' '
			if j.role == idValue && inNumber && len(j.text) < maxName {
				j.text = append(j.text, c)
			}
		}
	}
}

// endValue deals with what shows only at the next punctuation: a number's end, and that a string was no member's name.
func (j *jsonReader) endValue() {
	if j.role == idValue {
		j.addID(string(j.text))
	} else if j.role == memberName && j.secretDepth > 0 && len(j.text) > 0 {
		j.secret = secretField(j.name)
	}
	j.role, j.text = memberName, j.text[:0]
}

func (r role) bytesToKeep() int {
	switch r {
	case plainValue:
		return 0
	case queryValue:
		return maxDocument
	}
	return maxName
}

// readString reads up to the closing quote, and gives the index of the last byte that it has used.
func (j *jsonReader) readString(piece []byte) int {
	end, escape := 0, j.escape
	for ; end < len(piece) && (escape || piece[end] != '"'); end++ {
		escape = !escape && piece[end] == '\\'
	}
	if j.escape = escape; j.keep > len(j.text) {
		j.text = append(j.text, piece[:min(end, j.keep-len(j.text))]...)
	}
	if end < len(piece) {
		j.inString = false
		j.endString()
	}
	return end
}

func (j *jsonReader) unescaped() string {
	return jsontext.Parse([]byte(`"` + string(j.text) + `"`)).Text()
}

func (j *jsonReader) endString() {
	switch j.role {
	case memberName:
		return
	case secretValue:
		if len(j.text) > 0 {
			j.secret = secretField(j.name)
		}
	case idValue:
		j.addID(j.unescaped())
	case queryValue:
		j.query = j.unescaped()
	case opNameValue:
		j.opName = j.unescaped()
	}
	j.role = plainValue
}

func (j *jsonReader) addID(id string) {
	if id != "" && !strings.Contains(id, queue.IDSeparator) && len(j.ids) < maxIDs {
		j.ids = append(j.ids, id)
	}
}

// roleOfMember is called at a colon, when text is the member's name.
func (j *jsonReader) roleOfMember() role {
	if j.secretDepth > 0 { // as in "password": {"first": ...}
		return secretValue
	}
	if slices.Contains(j.text, '\\') {
		j.text = []byte(j.unescaped())
	}
	j.hasOperator = j.hasOperator || queue.IsOperator(string(j.text))
	if mayBeSecret(j.text) && isSecretName(string(j.text)) {
		j.name = string(j.text)
		return secretValue
	}
	if j.depth != j.topDepth {
		return plainValue
	}
	switch string(j.text) {
	case j.idName:
		return idValue
	case "query":
		return queryValue
	case "operationName":
		return opNameValue
	case "variables", "extensions":
	default:
		j.notGraphQL = true
	}
	return plainValue
}

func (j *jsonReader) endTopObject() {
	if !j.notGraphQL && j.query != "" {
		reason := judgeGraphQL(j.query, j.opName)
		if j.hasMutation = j.hasMutation || reason == ""; reason == GraphQLRead {
			j.graphQL = reason
		} else if reason != "" {
			j.secret = reason
		}
	}
	j.query, j.opName = "", ""
}

// reason takes a batch of GraphQL requests for a write if any of them is one.
func (j *jsonReader) reason() Reason {
	if j.secret != "" || j.hasMutation {
		return j.secret
	}
	return j.graphQL
}
