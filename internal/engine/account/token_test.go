package account

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

func FuzzToken(f *testing.F) {
	for _, text := range []string{"abc", " abc\n", "Bearer abc", "bearer  Bearer abc", "token abc", "\ufeffabc", "a b c", "Bearer ", "null", "é", "İ 0", `Digest a="b", c=d`} {
		f.Add(text, true)
		f.Add(text, false)
	}
	f.Fuzz(func(t *testing.T, text string, bare bool) {
		got, err := parseToken(text, bare)
		if err != nil {
			return
		}
		header, words := got.authorization, strings.Fields(strings.TrimPrefix(text, "\ufeff"))
		if !queue.FitsHeader(header) || header != strings.TrimSpace(header) || !strings.HasSuffix(header, words[len(words)-1]) {
			t.Fatalf("%q becomes the header %q", text, header)
		}
		// The app's own fetches carry that header, and must be known by it.
		if again, err := parseToken(header, false); err != nil || digest(again.authorization) != digest(header) {
			t.Errorf("%q becomes %q, and that %q (%v)", text, header, again.authorization, err)
		}
	})
}

func FuzzJWTClaims(f *testing.F) {
	for _, payload := range []string{
		`{"iss":"https://id.test","sub":"home","exp":1800000000}`, `{"sub":12345678901234567890,"exp":1.8e9}`,
		`{"user":{"sub":"inner"},"exp":"soon"}`, `{"s\u0075b":"\ud83d\ude00"}`, `{"exp":-1}`, `[]`, `{"sub":`, "",
		`{"id":"record","user_id":7}`, `{"sub":"","data":{"user":{"id":1}}}`,
	} {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		identity, expiresAt := jwtClaims("e30." + base64.RawURLEncoding.EncodeToString(payload) + ".signature")
		var claims map[string]any
		decoder := json.NewDecoder(strings.NewReader(string(payload)))
		decoder.UseNumber()
		if expiresAt < 0 {
			t.Fatalf("it expires at %d", expiresAt)
		} else if !json.Valid(payload) || !utf8.Valid(payload) || decoder.Decode(&claims) != nil || hasLoneSurrogate(payload) {
			return
		}
		text := func(pointer string) string {
			var value any = claims
			for name := range strings.SplitSeq(pointer[1:], "/") {
				object, _ := value.(map[string]any)
				value = object[name]
			}
			number, _ := value.(json.Number)
			text, _ := value.(string)
			return string(number) + text
		}
		want := ""
		for _, claim := range subjectClaims {
			want = cmp.Or(want, text(claim))
		}
		if want != "" && text("/iss") != "" {
			want = text("/iss") + "#" + want
		}
		number, _ := claims["exp"].(json.Number)
		exp, _ := number.Float64()
		if exp <= 0 || exp >= 1e12 {
			exp = 0
		}
		if identity != want || expiresAt != int64(exp*1000) {
			t.Errorf("%s gives %q and %d, want %q and %v s", payload, identity, expiresAt, want, exp)
		}
	})
}

// hasLoneSurrogate finds the escapes that JSON's grammar allows and that stand for no character.
func hasLoneSurrogate(text []byte) bool {
	for decoder := json.NewDecoder(strings.NewReader(string(text))); ; {
		token, err := decoder.Token()
		if text, _ := token.(string); err != nil || strings.ContainsRune(text, utf8.RuneError) {
			return err == nil
		}
	}
}
