package jsontext

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

// tree is what encoding/json would make of a Value.
func tree(t *testing.T, text []byte, v Value) any {
	if !bytes.HasPrefix(text[v.At:], v.Raw) {
		t.Fatalf("%s is not at %d of %s", v.Raw, v.At, text)
	}
	switch v.Kind {
	case Map:
		members := map[string]any{}
		if v.Fields(func(name string, member Value) { members[name] = tree(t, text, member) }) != nil {
			return "unreadable"
		}
		return members
	case Array:
		items := []any{}
		for _, item := range v.Items() {
			items = append(items, tree(t, text, item))
		}
		return items
	case String:
		return v.Text()
	case Number:
		return json.Number(v.Text())
	case Bool:
		return string(v.Raw) == "true"
	}
	return nil
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{
		`{"a":[1,-2.5e3,{"b":null}],"c":"x\n\u00e9\ud83d\ude00","d":true}`, ` [ "]" , "\\" , [ ] , { } ] `, `{"\"":"","a":1,"a":2}`,
		`12345678901234567890`, `"`, `{"a":}`, `[1,`, `{"a" 1}`, `{""}`, `[1,]`, `007`, `{} {}`, "",
	} {
		f.Add([]byte(text), "/a/2/b")
	}
	f.Fuzz(func(t *testing.T, text []byte, pointer string) {
		if len(text) > 2000 {
			return
		}
		if Valid(string(text)) != json.Valid(text) {
			t.Errorf("%q is valid: %t", text, json.Valid(text))
		}
		got := tree(t, text, Parse(text))
		tree(t, text, Parse(text).Pointer(pointer))
		var want any
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if !json.Valid(text) || !utf8.Valid(text) || decoder.Decode(&want) != nil || hasLoneSurrogate(text) {
			return
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s reads as %#v, want %#v", text, got, want)
		}
	})
}

func hasLoneSurrogate(text []byte) bool {
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		token, err := decoder.Token()
		if text, _ := token.(string); err != nil || strings.ContainsRune(text, utf8.RuneError) {
			return err == nil
		}
	}
}

func FuzzWrite(f *testing.F) {
	f.Add("a", "plain", int64(0))
	f.Add("\"\\\n", "\x00\x1f\x7f\u2028é😀", int64(-1<<63))
	f.Fuzz(func(t *testing.T, name, text string, n int64) {
		if !utf8.ValidString(name) || !utf8.ValidString(text) {
			return
		}
		written := new(Object).Raw(name, new(Object).Str("text", text).Int("n", n).JSON()).JSON()
		var read map[string]struct {
			Text string
			N    int64
		}
		if err := json.Unmarshal([]byte(written), &read); err != nil || read[name].Text != text || read[name].N != n {
			t.Errorf("%s reads as %v (%v)", written, read, err)
		}
		if got := Parse([]byte(written)).Get(name).Get("text").Text(); got != text {
			t.Errorf("%s reads back as %q", written, got)
		}
	})
}

func TestPointer(t *testing.T) {
	root := Parse([]byte("\ufeff" + `{"a/b":{"~":[0,{"":7}]},"n":1}`))
	for pointer, want := range map[string]string{"/a~1b/~0/1/": "7", "/a~1b/~0/2": "", "/a~1b/~0/-1": "", "/n/x": "", "/n": "1"} {
		if got := string(root.Pointer(pointer).Raw); got != want {
			t.Errorf("%s finds %q, want %q", pointer, got, want)
		}
	}
}
