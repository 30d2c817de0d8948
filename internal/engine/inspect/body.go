package inspect

import (
	"cmp"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Body is fed the texts of a request's body, piece by piece, as a queue.Observer. So a body of any size costs
// the same memory.
type Body struct {
	idName string

	kind      textKind
	field     string // the name of the multipart field that is being read
	multipart bool
	json      jsonReader
	form      formReader
	document  []byte // of an application/graphql body

	findings Findings
}

// Findings are what a body has shown.
type Findings struct {
	Reason      Reason // empty for an ordinary write
	JSON        bool
	SetsMembers bool   // it is one JSON object, with no operator
	ClientID    string // the ids that the app gave the records in it, as queue.Write has them
}

type textKind uint8

const (
	ignored     textKind = iota
	plainOrJSON          // not known until its first byte, since fetch calls every string text/plain
	formOrJSON           // jQuery calls every string a form
	jsonText
	formText
	graphQLText
)

// NewBody takes the name of the member in which the app may give a record its id.
func NewBody(idName string) *Body { return &Body{idName: idName} }

func (b *Body) Begin(mediaType, field string) {
	b.end()
	b.field, b.multipart, b.json, b.form = field, field != "", jsonReader{idName: b.idName}, formReader{}
	switch mediaType {
	case "application/graphql":
		b.kind = graphQLText
	case "application/x-www-form-urlencoded":
		b.kind = formOrJSON
	case "text/plain", "":
		b.kind = plainOrJSON
	default:
		b.kind = jsonText
	}
}

func (b *Body) Write(piece []byte) {
	if len(piece) > 0 && b.field != "" {
		if isSecretName(b.field) {
			b.found(secretField(b.field))
		}
		b.field = ""
	}
	switch b.kind = b.kind.sniffed(piece); b.kind {
	case jsonText:
		b.json.write(piece)
	case formText, formOrJSON:
		b.form.write(piece)
	case graphQLText:
		b.document = append(b.document, piece[:min(len(piece), maxDocument-len(b.document))]...)
	}
}

// sniffed is what a text proves to be, given its next piece.
func (k textKind) sniffed(piece []byte) textKind {
	if k != plainOrJSON && k != formOrJSON {
		return k
	}
	switch isJSON, known := queue.StartsLikeJSON(piece); {
	case !known:
		return k
	case isJSON:
		return jsonText
	case k == formOrJSON:
		return formText
	}
	return ignored
}

// end draws the conclusions from the text that has been read.
func (b *Body) end() {
	switch b.kind {
	case jsonText:
		b.found(b.json.reason())
		if !b.multipart {
			b.findings.JSON, b.findings.ClientID = true, strings.Join(b.json.ids, queue.IDSeparator)
			b.findings.SetsMembers = b.json.topDepth == 1 && !b.json.hasOperator
		}
	case formText:
		b.found(b.form.close())
	case graphQLText:
		b.found(judgeGraphQL(string(b.document), ""))
	}
	b.kind = ignored
}

func (b *Body) found(reason Reason) { b.findings.Reason = cmp.Or(b.findings.Reason, reason) }

// Close is called when the whole body has been fed.
func (b *Body) Close() Findings {
	b.end()
	return b.findings
}
