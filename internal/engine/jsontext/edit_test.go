package jsontext_test

import (
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
)

func TestEditsChangeNoOtherByte(t *testing.T) {
	const object = " {\n  \"a\": \"x,\",\n  \"\\u0062\": {}\n}\n"
	for want, got := range map[string][]byte{
		" {\n  \"a\": 1,\n  \"\\u0062\": {}\n}\n":                 jsontext.SetMember([]byte(object), "a", []byte("1")),
		" {\n  \"a\": \"x,\",\n  \"\\u0062\": {},\"\\\"\":1\n}\n": jsontext.SetMember([]byte(object), `"`, []byte("1")),
		" {\n  \"a\": \"x,\",\n  \"\\u0062\": {\"/\":1}\n}\n":     jsontext.Set([]byte(object), "/b/~1", []byte("1")),
		" {\n  \"\\u0062\": {}\n}\n":                              jsontext.Without([]byte(object), "a"),
		" {\n  \"a\": \"x,\"\n}\n":                                jsontext.Without([]byte(object), "b"),
		object:                                                    jsontext.Without([]byte(object), "c"),
	} {
		if string(got) != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEqual(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{`{"a":[1, "\u00e9"],"b":2.0}`, `{"b":2,"a":[1,"é"]}`}: true,
		{`{"a":1}`, `{"a":1,"b":null}`}:                        false,
		{`9007199254740992`, `9007199254740993`}:               false,
		{`10`, `1`}:                                            false,
		{`1.0e10`, `1.0e1`}:                                    false,
		{`true`, `false`}:                                      false,
	} {
		if jsontext.Equal(jsontext.Parse([]byte(pair[0])), jsontext.Parse([]byte(pair[1]))) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
}
