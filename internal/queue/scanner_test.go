package queue

import (
	"bytes"
	"encoding/json"
	"io"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
)

// These targets replace a temporary id as the engine does, and compare with what the standard library
// makes of the same text. In a fuzzed text, @ stands for the id.
const (
	tempID  = "0b5c1e0a-7d42-4c6e-9f11-3a8e5d2b7c90"
	awkward = `a/b &"é=?#` // a server's id
)

func withID(text string) string { return strings.ReplaceAll(text, "@", tempID) }

func isTempID(text string) bool { return len(text) == idLen && strings.ToLower(text) == tempID }

// resolve scans a body in pieces, gives the write its parent's id, and returns what would be sent.
func resolve(t *testing.T, target, contentType, body string, piece uint8, serverID string) (sentURL, sentBody string) {
	t.Helper()
	w := &Write{Seq: 2, ID: ID{2}, Owner: 1, Method: "PUT", URL: target, Mentions: URLMentions(target), BodyID: 2, BodySize: int64(len(body))}
	if s := NewScanner(contentType); s != nil {
		for part := range slices.Chunk([]byte(body), int(piece)+1) {
			s.Write(part)
		}
		s.Close()
		w.Mentions = append(w.Mentions, s.Found...)

		whole := NewScanner(contentType)
		whole.Write([]byte(body))
		if whole.Close(); !slices.Equal(whole.Found, s.Found) {
			t.Fatalf("%q has %v in pieces of %d, and %v whole", body, s.Found, piece+1, whole.Found)
		}
	}
	id, _ := ParseID(tempID)
	q := New()
	q.Add(w)
	if err := q.Resolve(w, id, (&Write{Seq: 1, ID: id, Owner: 1, Method: "POST"}).Receipt(Done, serverID, 0)); err != nil {
		t.Fatal(err)
	}
	w, err := ParseRecord(w.Record())
	if err != nil {
		t.Fatal(err)
	}
	from := int64(0)
	for _, edit := range w.Details().Edits {
		sentBody += body[from:edit.At] + edit.Text
		from = edit.At + edit.Len
	}
	return w.URL, sentBody + body[from:]
}

var anyUUID = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// replacedBetween changes the id wherever the text before it and the text after it match these patterns.
func replacedBetween(text, before, after, with string) string {
	out, from := "", 0
	for _, at := range anyUUID.FindAllStringIndex(text, -1) {
		if isTempID(text[at[0]:at[1]]) && regexp.MustCompile("(?i)("+before+")$").MatchString(text[:at[0]]) &&
			regexp.MustCompile("(?i)^("+after+")").MatchString(text[at[1]:]) {
			out, from = out+text[from:at[0]]+with, at[1]
		}
	}
	return out + text[from:]
}

// These join an id to its neighbours in a path or a file name. A full stop that ends a sentence does not.
const joinsBefore, joinsAfter = `[/._-]`, `[/_-]|\.([^ ]|$)`

// replacedInJSON changes the strings that are the id or a path with it, written without escapes, and no other byte.
func replacedInJSON(text, serverID string) string {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	out, from, end := "", 0, 0
	for {
		token, err := decoder.Token()
		if err != nil {
			return out + text[from:]
		}
		start := end
		end = int(decoder.InputOffset())
		if s, isString := token.(string); isTempID(s) && strings.HasSuffix(text[:end], `"`+s+`"`) {
			with := serverID
			if isName := strings.HasPrefix(strings.TrimSpace(text[end:]), ":"); isName && with[0] != '"' {
				with = `"` + with + `"`
			}
			out, from = out+text[from:end-idLen-2]+with, end
		} else if isString {
			start += strings.IndexByte(text[start:], '"')
			inPath := replacedBetween(text[start:end], `^"|`+joinsBefore, `"|\\/|\?|`+joinsAfter, strings.TrimSuffix(strings.TrimPrefix(serverID, `"`), `"`))
			out, from = out+text[from:start]+inPath, end
		}
	}
}

func FuzzIDsInJSON(f *testing.F) {
	for _, text := range []string{
		`"@"`, `{"a":"@","b":["@", "@"]}`, `{"@" ` + "\n" + ` : "@"}`, `{"text":"see @","quote":"\"@\"","open":"\"@"}`, `["\\","@"]`, `["a\\\"@"]`,
		`["` + strings.ToUpper(tempID) + `","0@","@0","@@"]`, `{"nested":"{\"a\":\"@\"}"}`, `{"n":1e999,"a":"@"`, ` [1,"@"]`,
		`["@/p.jpg","a/@","a\/@\/b","p_@.jpg","@?v=1","@. Next","in @/p","@/@"]`, `{"a/@":1}`,
	} {
		f.Add(text, uint8(0))
		f.Add(text, uint8(40))
	}
	f.Fuzz(func(t *testing.T, text string, piece uint8) {
		text = withID(text)
		for _, serverID := range []string{"12345678901234567890", jsontext.Quote(awkward)} {
			_, got := resolve(t, "https://app.test/", "application/json", text, piece, serverID)
			if !json.Valid([]byte(text)) {
				continue
			}
			want := replacedInJSON(text, serverID)
			if got != want {
				t.Fatalf("%s\nbecomes %s\n   want %s", text, got, want)
			}
			if first := strings.TrimSpace(text)[0]; first != '{' && first != '[' {
				want = text
			}
			if _, got := resolve(t, "https://app.test/", "text/plain;charset=UTF-8", "\ufeff"+text, piece, serverID); got != "\ufeff"+want {
				t.Fatalf("as plain text, %s\nbecomes %s\n   want %s", text, got, want)
			}
		}
	})
}

func FuzzIDsInForm(f *testing.F) {
	for _, text := range []string{"a=@", "a=@&b=@&c=1", "@=1", "a=x@&b=@x", "a=see+@", "a=&b=@&", "@", "a=@%2Fp.jpg&b=x%2f@&c=p_@.jpg"} {
		f.Add(text, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, piece uint8) {
		text = withID(text)
		_, got := resolve(t, "https://app.test/", "application/x-www-form-urlencoded", text, piece, jsontext.Quote(awkward))
		escaped := strings.ReplaceAll(url.QueryEscape(awkward), "+", "%20")
		if want := replacedBetween(text, "=|%2F|"+joinsBefore, "$|&|%2F|"+joinsAfter, escaped); got != want {
			t.Errorf("%s\nbecomes %s\n   want %s", text, got, want)
		}
	})
}

func FuzzIDsInMultipart(f *testing.F) {
	f.Add("@", `{"a":"@"}`, `{"a":"@"}`, uint8(0))
	f.Add(`["@"]`, `"@"`, "@", uint8(6))
	f.Add("@\r\n", "{}", "\r\n--Boundar\r\n\r\n@", uint8(200))
	f.Add("see @", `["see @"]`, "", uint8(36))
	f.Add("@/p.jpg", `["photos/@"]`, "@/p.jpg", uint8(3))
	f.Fuzz(func(t *testing.T, field, data, file string, piece uint8) {
		field, data, file = withID(field), withID(data), withID(file)
		encode := func(field, data string) (contentType, body string) {
			var out bytes.Buffer
			form := multipart.NewWriter(&out)
			_ = form.SetBoundary("Boundary")
			for _, part := range [][3]string{
				{`name="file"; filename="a.json"`, "application/json", file}, {`name="field"`, "", field},
				{`name="data"; filename="blob"`, "application/json", data}, {`name="last"`, "", field},
			} {
				header := textproto.MIMEHeader{"Content-Disposition": {"form-data; " + part[0]}}
				if part[1] != "" {
					header.Set("Content-Type", part[1])
				}
				content, _ := form.CreatePart(header)
				_, _ = io.WriteString(content, part[2])
			}
			_ = form.Close()
			return form.FormDataContentType(), out.String()
		}
		contentType, body := encode(field, data)
		_, got := resolve(t, "https://app.test/", contentType, body, piece, "42")

		start := strings.TrimLeft(field, " \t\r\n\xef\xbb\xbf")
		startsLikeJSON := strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")
		if strings.Count(body, "--Boundary") != 5 || !json.Valid([]byte(data)) || startsLikeJSON && !json.Valid([]byte(field)) {
			return
		}
		if startsLikeJSON {
			field = replacedInJSON(field, "42")
		} else if len(field) <= maxPathField {
			field = replacedBetween(field, "^|"+joinsBefore, "$|"+joinsAfter, "42")
		}
		if _, want := encode(field, replacedInJSON(data, "42")); got != want {
			t.Errorf("%q\nbecomes %q\n   want %q", body, got, want)
		}
	})
}

func FuzzIDsInURL(f *testing.F) {
	for _, text := range []string{"notes/@", "notes?id=eq.@&or=(@,@)", "@.json", "ab@cd", "0-@-0", strings.ToUpper(tempID), tempID[1:], "%C3%A9/@"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, path string) {
		origin, path := "https://"+tempID+".test/", withID(path)
		got, _ := resolve(t, origin+path, "", "", 0, jsontext.Quote(awkward))
		want := origin + anyUUID.ReplaceAllStringFunc(path, func(found string) string {
			if isTempID(found) {
				return strings.ReplaceAll(url.QueryEscape(awkward), "+", "%20")
			}
			return found
		})
		if got != want {
			t.Errorf("%s\nbecomes %s\n   want %s", path, got, want)
		}
	})
}
