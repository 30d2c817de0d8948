package inspect

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data; boundary=B"
)

func readInPieces(contentType, body string, size int) Findings {
	inspector, scanner := NewBody("id"), queue.NewScanner(contentType)
	if scanner != nil {
		scanner.Observer = inspector
		for piece := range slices.Chunk([]byte(body), size) {
			scanner.Write(piece)
		}
		scanner.Close()
	}
	return inspector.Close()
}

// read feeds a body as the engine does, and checks that the size of the pieces makes no difference.
func read(t *testing.T, contentType, body string) Findings {
	t.Helper()
	whole := readInPieces(contentType, body, len(body)+1)
	for size := 1; size < min(len(body), 64); size++ {
		if got := readInPieces(contentType, body, size); got != whole {
			t.Fatalf("%q gives %+v in pieces of %d, and %+v whole", body, got, size, whole)
		}
	}
	return whole
}

// part is a multipart body with one part, which takes the rest of its Content-Disposition.
func part(disposition, content string) string {
	return "--B\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + content + "\r\n--B--\r\n"
}

func TestFieldNames(t *testing.T) {
	for names, secret := range map[string]bool{
		"password PASSWORD Password new_password2 newPassword user[password] user.password password_confirmation j_password": true,
		"passwd pwd newpwd userPwd pass pass1 user_pass current-pass passphrase passCode plainPassword[first]":               true,
		"otp OTP otp_code totp userOTP one_time_code oneTimePassword mfaCode 2fa_code sms-code recovery_codes":               true,
		"client_secret clientSecret CLIENTSECRET refresh_token RefreshToken grant_type grantType":                            true,

		"passwordHint password_changed_at passwordless passwordPolicy otp_enabled refresh_token_id":             false,
		"passenger passport boarding_pass compass footprint hotpot code postcode secretary token immigrantType": false,
	} {
		for name := range strings.FieldsSeq(names) {
			var want Reason
			if secret {
				want = secretField(name)
			}
			for contentType, body := range map[string]string{
				jsonType: `{"a":[{"` + name + `":"x"}]}`, formType: "a=1&" + url.QueryEscape(name) + "=x", multipartType: part(`name="`+name+`"`, "x"),
			} {
				if got := read(t, contentType, body).Reason; got != want {
					t.Errorf("%q gives %q, want %q", body, got, want)
				}
			}
		}
	}
}

func TestBodiesAsPeopleWriteThem(t *testing.T) {
	secret := secretField("password")
	for _, c := range []struct {
		contentType, body string
		want              Reason
	}{
		{jsonType, "\ufeff{\r\n\t\"password\" :\r\n \"x\"\r\n}\r\n", secret},
		{"Application/JSON; Charset=UTF-8", `{"password":"x"}`, secret},
		{"application/vnd.api+json", `{"data":{"attributes":{"password":"x"}}}`, secret},
		{"text/plain;charset=UTF-8", "\ufeff\r\n" + `{"password":"x"}`, secret},
		{formType, ` {"password":"x"}`, secret},
		{jsonType, `{"p\u0061ssword":"x"}`, secret},
		{jsonType, `{"a":"\\","b":"\"}","password":"\""}`, secret},
		{jsonType, `{"password":{"first":"x","second":"x"}}`, secret},
		{jsonType, `{"password":["x"]}`, secret},
		{jsonType, `{"password":"","hasPassword":true,"otp":null,"pwd":{"set":false},"pass":[],"text":"x","tags":["x"]}`, ""},
		{jsonType, `{"text":"my \"password\": \"x\"","fields":["password","x"],"type":"password"}`, ""},
		{"text/plain", `The "password":"x" is on the fridge`, ""},
		{"image/png", `{"password":"x"}`, ""},

		{"APPLICATION/X-WWW-FORM-URLENCODED; charset=UTF-8", "user=a&%70assword=x", secret},
		{formType, "data=+" + url.QueryEscape(`{"user": {"password": "x"}}`) + "&b=1", secret},
		{formType, "password=&text=password%3Dx&password&a=password=x&b=100%", ""},

		{`Multipart/Form-Data; Boundary="B"`, "--B\r\nCONTENT-DISPOSITION: form-data; NAME=password\r\nContent-Type: TEXT/PLAIN; charset=utf-8\r\n\r\nx\r\n--B--", secret},
		{multipartType, part(`name="data"`, `{"password":"x"}`), secret},
		{multipartType, part(`name="data"; filename="blob"`+"\r\nContent-Type: application/json", `{"password":"x"}`), secret},
		{multipartType, part(`name="password"`, ""), ""},
		{multipartType, part(`name="file"; filename="password.json"`+"\r\nContent-Type: application/json", `{"password":"x"}`), ""},
	} {
		if got := read(t, c.contentType, c.body).Reason; got != c.want {
			t.Errorf("%s %q gives %q, want %q", c.contentType, c.body, got, c.want)
		}
	}
}

func TestGraphQLDocuments(t *testing.T) {
	for document, want := range map[string]Reason{
		"{ notes { id } }": GraphQLRead,
		"\ufeff# mutation {\r\nquery Notes { mutation }":      GraphQLRead,
		"subscription{notes{id}}":                             GraphQLRead,
		"fragment F on Note { id } query { notes { ...F } }":  GraphQLRead,
		`query($f: F = {a: "}"}) { notes(f: $f) { id } }`:     GraphQLRead,
		"mutation { logout }":                                 graphQLAuth,
		"mutation M($i: In!) { r: signIn(input: $i) { ok } }": graphQLAuth,
		`mutation { update(input: {password: "x"}) { id } }`:  secretField("password"),

		"fragment F on Note { id } mutation { add { ...F } }":       "",
		`mutation { add(text: """ " password: "x" """) { login } }`: "",
		"mutation Login { addAuthor { id } }":                       "",
		"query about cats":                                          "",
		"cats {and} dogs":                                           "",
		`{"match": 1}`:                                              "",
	} {
		for contentType, body := range map[string]string{"application/graphql": document, jsonType: `{"variables":{"a":1},"query":` + jsontext.Quote(document) + "}"} {
			if got := read(t, contentType, body).Reason; got != want {
				t.Errorf("%q gives %q, want %q", body, got, want)
			}
		}
	}
}

func TestGraphQLRequests(t *testing.T) {
	const both = `{"query":"query A { a } mutation B { b }","operationName":`
	for body, want := range map[string]Reason{
		both + `"A"}`:                                GraphQLRead,
		both + `"B"}`:                                "",
		`{"operationName":null,"query":"{a}"}`:       GraphQLRead,
		`[{"query":"{a}"},{"query":"{b}"}]`:          GraphQLRead,
		`[{"query":"{a}"},{"query":"mutation {b}"}]`: "",
		`{"title":"Saved","query":"{a}"}`:            "",
		`{"saved":{"query":"{a}"}}`:                  "",
		`{"query":"mutation($i:I){a(i:$i)}","variables":{"i":{"otp":"1"}}}`: secretField("otp"),
	} {
		if got := read(t, jsonType, body).Reason; got != want {
			t.Errorf("%s gives %q, want %q", body, got, want)
		}
	}
}

func TestClientIDs(t *testing.T) {
	for body, want := range map[string]string{
		`{"id":"a\/1"}`: "a/1", `{"id": -12 }`: "-12", `[{"id":1},{"id":"b"}]`: "1\nb",
		`{"id":null}`: "", `{"id":true}`: "", `{"owner":{"id":1}}`: "", `{"id":"a\nb"}`: "",
	} {
		if got := read(t, "text/plain", body); got != (Findings{JSON: true, SetsMembers: body[0] == '{', ClientID: want}) {
			t.Errorf("%s gives %+v, want %q", body, got, want)
		}
	}
}

func TestURLs(t *testing.T) {
	for paths, want := range map[string]Reason{
		"login Login/ log-out users/sign_in signOut wp-login.php auth/v1/verify oauth2/x auth-refresh %6Cogin login?next=1": signInPath,
		"token token/refresh/ refresh-token accessToken trpc/user.login trpc/notes.add,auth.logout?batch=1":                 signInPath,
		"session?user=a&password=x": secretField("password"),
		"notes authors tokens login-history how-to-login blogin design-in notes?next=/login notes?q=password notes#login": "",
	} {
		for path := range strings.FieldsSeq(paths) {
			if got := Request("https://auth.test/api/"+path, ""); got != want {
				t.Errorf("%s gives %q, want %q", path, got, want)
			}
		}
	}
}

func TestHeaders(t *testing.T) {
	for headers, want := range map[queue.Headers]Reason{
		"accept:Text/Event-Stream\n":                   eventStream,
		"accept:text/event-stream, application/json\n": eventStream,
		"accept:application/json, text/event-stream\n": "",
		"content-range:bytes 0-9/20\n":                 uploadChunk,
		"upload-offset:0\n":                            uploadChunk,
		"range:0-9\n":                                  "",
	} {
		if got := Request("https://app.test/notes", headers); got != want {
			t.Errorf("%q gives %q, want %q", headers, got, want)
		}
	}
	for value, want := range map[string]Choice{"skip": Skip, " Store": Store, "never": Undecided} {
		got, rest, err := ReadChoice(queue.Headers("a:1\n").With("outbox", value))
		if got != want || rest != "a:1\n" || (err != nil) != (want == Undecided) {
			t.Errorf("%q gives %d, %q and %v", value, got, rest, err)
		}
	}
}
