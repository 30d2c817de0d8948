package inspect

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A model finds secrets and ids with the standard library's decoder.
type model struct {
	*json.Decoder
	secret bool
	unsure bool // it has GraphQL, or a string that stands for no text
	lists  int  // that may hold records; in a list of lists, any ids will do
	ids    []string
}

// walk reads one value. It is told whether that lies under a secret name, and whether it may be a record.
func (m *model) walk(underSecret, record bool) (text string) {
	switch token, _ := m.Token(); token := token.(type) {
	case json.Number:
		return string(token)
	case string:
		m.secret = m.secret || underSecret && token != ""
		m.unsure = m.unsure || strings.ContainsRune(token, utf8.RuneError)
		return token
	case json.Delim:
		if token == '[' && record {
			m.lists++
		}
		for m.More() {
			if token == '[' {
				m.walk(underSecret, record)
				continue
			}
			name := m.walk(false, false)
			m.unsure = m.unsure || name == "query"
			if id := m.walk(underSecret || isSecretName(name), false); record && name == "id" && id != "" && !strings.Contains(id, queue.IDSeparator) {
				m.ids = append(m.ids, id)
			}
		}
		_, _ = m.Token()
	}
	return ""
}

func FuzzJSONReader(f *testing.F) {
	for _, text := range []string{
		`{"id":"a","user":{"id":2,"password":"x"}}`, `[{"id":-1.5e3},{"i\u0064":"\"b"}]`, `{"otp":[[],{"a":[""]}],"b":"c"}`, `{"pwd":[{},"x"]}`,
		`["password","x"]`, `{"a":"\\","pass":null,"id":false}`, `{"query":"mutation{a(pwd:"}`, `}]:,"`,
	} {
		f.Add(text, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, piece uint8) {
		got := readInPieces(jsonType, text, int(piece)+1)
		if whole := readInPieces(jsonType, text, len(text)+1); got != whole {
			t.Fatalf("%q gives %+v in pieces of %d, and %+v whole", text, got, piece+1, whole)
		}
		if !json.Valid([]byte(text)) || len(text) > maxName {
			return
		}
		m := model{Decoder: json.NewDecoder(strings.NewReader(text))}
		m.UseNumber()
		if m.walk(false, true); !m.unsure && ((got.Reason != "") != m.secret || m.lists <= 1 && got.ClientID != strings.Join(m.ids, queue.IDSeparator)) {
			t.Errorf("%s gives %+v, want a secret: %t, and the ids %q", text, got, m.secret, m.ids)
		}
	})
}
