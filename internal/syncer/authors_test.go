package syncer_test

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func jwt(claims string) string {
	return "e30." + base64.RawURLEncoding.EncodeToString([]byte("{"+claims+"}")) + ".signature"
}

// jwts are the tokens with these names. Any other name is an opaque token.
var jwts = map[string]string{
	"ANN":     jwt(`"iss":"https://id.test/login","sub":"ann","exp":1900000000`),
	"ANN2":    jwt(`"iss":"https://id.test/refresh","sub":"ann","exp":1900000001`),
	"BOB":     jwt(`"iss":"https://id.test/login","sub":"bob"`),
	"ELSE":    jwt(`"iss":"https://else.test/login","sub":"ann"`),
	"USER1":   jwt(`"user_id":1`),
	"USER1b":  jwt(`"user_id":1,"jti":"b"`),
	"USER2":   jwt(`"user_id":2`),
	"RECORD1": jwt(`"id":"r1"`),
	"RECORD2": jwt(`"id":"r2"`),
}

func tokenNamed(name string) string { return cmp.Or(jwts[name], "opaque-"+name) }

func bearer(name string) queue.Headers {
	return queue.Headers("").With("authorization", "Bearer "+tokenNamed(name))
}

// A story plays steps against a server that notes whose each write is. A second passes after each step.
type story struct {
	*rig
	revoked map[string]int // the status that a token gets, by its name; "none" stands for no token
	taken   []string       // as "path:token"
}

func tell(r *rig, steps string) *story {
	s := &story{rig: r, revoked: map[string]int{}}
	r.serve = s.answer
	for step := range strings.SplitSeq(steps, ", ") {
		words := append(strings.Fields(step), "", "")
		s.play(words[0], words[1], words[2])
		r.run(second)
	}
	return s
}

func (s *story) answer(sent host.Request) host.Answer {
	name := strings.TrimPrefix(sent.Headers.Get("authorization"), "Bearer ")
	for other, token := range jwts {
		name = strings.Replace(name, token, other, 1)
	}
	name = cmp.Or(strings.TrimPrefix(name, "opaque-"), "none")
	if code := s.revoked[name]; code != 0 {
		return status(code, "")
	} else if sent.Method != "HEAD" {
		s.taken = append(s.taken, strings.TrimPrefix(sent.URL, api+"/")+":"+name)
	}
	return ok("{}")
}

func (s *story) play(verb, first, other string) {
	switch verb {
	case "set": // a token, and perhaps an account
		account := ""
		if other != "" {
			account = fmt.Sprintf(`,"account":%q`, other)
		}
		s.ask("SET_TOKEN", fmt.Sprintf(`{"token":%q%s}`, tokenNamed(first), account))
	case "POST", "DELETE": // a path, and perhaps its own token
		f := fetch{line: verb + " /" + first}
		if other != "" {
			f.headers = bearer(other)
		}
		s.fetch(f)
	case "out":
		s.ask("SET_TOKEN", `{"token":null}`)
	case "revoke":
		s.revoked[first] = int(queue.Number(cmp.Or(other, "401")))
	case "allow":
		delete(s.revoked, first)
	case "refresh":
		s.refreshed = fmt.Sprintf("%q", tokenNamed(first))
	case "restart":
		s.restart()
	case "flush":
		s.ask("FLUSH_QUEUE", "{}")
	case "pause":
		s.pause()
	case "resume":
		s.resume()
	default:
		s.Fatalf("no step is called %s", verb)
	}
}

func TestAuthors(t *testing.T) {
	for _, c := range []struct{ name, steps, taken string }{
		{"no sign-in at all", "POST a", "a:none"},
		{"a 401 to no token waits for one", "revoke none, POST a, set ann", "a:ann"},
		{"or for a flush", "revoke none, POST a, allow none, flush", "a:none"},
		{"a refusal with no token is requeued by the first", "revoke none 403, pause, POST a, resume, set ann", "a:ann"},
		{"signed out, a write waits", "set ann Ann, out, POST a, set ann2 Ann", "a:ann2"},
		{"but not for another account", "set ann Ann, out, POST a, set bob Bob", ""},

		{"tokens named alike", "set ann Ann, pause, POST a ann, POST b, set ann2 Ann, resume", "a:ann2 b:ann2"},
		{"a refreshed token", "set ann, revoke ann, refresh ann2, POST a ann, POST b ann", "a:ann2 b:ann2"},
		{"a refresh for another subject", "set ANN, revoke ANN, refresh BOB, POST a", ""},
		{"the issuer's path differs", "set ANN, pause, POST a ANN, set ANN2, resume", "a:ANN2"},
		{"the issuer's origin differs", "set ANN, pause, POST a, set ELSE, resume", ""},
		{"user_id", "set USER1, pause, POST a, set USER2, POST b, resume, set USER1b", "b:USER2 a:USER1b"},
		{"id", "set RECORD1, pause, POST a, set RECORD2, resume, POST b, set RECORD1", "b:RECORD2 a:RECORD1"},
		{"opaque tokens stay with their writes", "set ann, pause, POST a, set bob, POST b, resume", "a:ann b:bob"},
		{"a refused one gives way to SET_TOKEN", "pause, POST a ann, revoke ann, resume, set ann2", "a:ann2"},
		{"but never to a header", "pause, POST a ann, revoke ann, resume, POST b bob, flush", "b:bob"},
		{"nor to a JWT in one", "pause, POST a ann, revoke ann, resume, POST b BOB, flush", "b:BOB"},

		{"own opaque headers", "pause, POST a ann, POST b bob, POST c ann, resume", "a:ann b:bob c:ann"},
		{"own JWTs", "pause, POST a ANN, POST b BOB, resume, POST c ANN2", "b:BOB a:ANN2 c:ANN2"},
		{"a dropped opaque token", "POST a ann, DELETE b", "a:ann b:none"},
		{"a dropped JWT", "pause, POST a ANN, DELETE b, POST c ANN2, resume", "a:ANN2 b:none c:ANN2"},
		{"a dropped JWT, and a 401 to an old one", "pause, POST a ANN2, POST b ANN, DELETE c, revoke ANN, resume", "a:ANN2 b:ANN2 c:none"},
		{"another's opaque header", "set ann Ann, POST a bob, pause, POST b bob, set ann2 Ann, resume", "a:bob b:bob"},
		{"another's JWT", "set ANN, POST a BOB, pause, POST b BOB, resume, POST c, set BOB", "a:BOB c:ANN b:BOB"},
		{"another's named token", "set bob Bob, set ann Ann, pause, POST a bob, resume, POST b, set bob2 Bob", "b:ann a:bob2"},

		{"a DELETE that got a guest's 404", "set ann Ann, pause, DELETE a, revoke ann 404, resume, set ann2 Ann", "a:ann2"},
		{"it takes its author's next header", "pause, DELETE a ANN, revoke ANN 404, resume, POST b ANN2", "a:ANN2 b:ANN2"},
		{"and nobody else's", "pause, DELETE a ann, revoke ann 404, resume, POST b BOB", "b:BOB"},

		{"a named account returns", "set ann Ann, pause, POST a ann, out, set bob Bob, resume, set ann2 Ann", "a:ann2"},
		{"the unnamed account does not", "set ann, pause, POST a, out, set bob, resume, set ann", ""},
		{"nor a token that named nobody", "set ann Ann, pause, POST a bob, out, set ann2 Ann, resume", ""},
	} {
		for _, restarts := range []bool{false, true} {
			t.Run(fmt.Sprint(c.name, "/restarts=", restarts), func(t *testing.T) {
				steps := c.steps
				if restarts {
					steps = strings.ReplaceAll(steps, ", ", ", restart, ")
				}
				want(t, "what the server took", strings.Join(tell(newBareRig(t, ""), steps).taken, " "), c.taken)
			})
		}
	}
}

func TestABearerRouteWaitsUnsent(t *testing.T) {
	r := newBareRig(t, `"auth":"bearer"`)
	want(t, "what the caller hears", r.queued("POST /a").heard, "202 no-token")
	r.wantSent()
	want(t, "what the server took", fmt.Sprint(tell(r, "POST b, set ann").taken), "[a:ann b:ann]")
}

func TestHeadersOfSetTokenReplaceOnlyOlderValues(t *testing.T) {
	r := newBareRig(t, `"auth":"cookie"`)
	r.pause()
	r.fetch(fetch{line: "POST /a", headers: "x-csrf:older\n"})
	r.ask("SET_TOKEN", `{"account":"ann","headers":{"X-CSRF":"set"}}`)
	r.fetch(fetch{line: "POST /b", headers: "x-csrf:newer\n"})
	r.resume()
	r.fetch(fetch{line: "POST /c", headers: "x-csrf:direct\n"})
	r.run(second)
	var got []string
	for _, sent := range r.requests {
		got = append(got, sent.Headers.Get("x-csrf"))
	}
	want(t, "the values sent", fmt.Sprint(got), "[set newer direct]")
}

// textOn is all that these tables of the disk hold.
func (r *rig) textOn(tables ...queue.Table) (text string) {
	for _, table := range tables {
		for _, row := range r.disk.Rows(table) {
			text += row.Text + fake.Text(row.Bytes)
		}
	}
	return text
}

func TestSigningOutErasesEveryToken(t *testing.T) {
	for _, route := range []string{"", `"auth":"cookie"`} {
		for _, full := range []bool{false, true} {
			r := newBareRig(t, route)
			tell(r, "pause, POST a first, set ann, POST b, set cat Cat, POST c, POST d bob, POST e BOB")
			holds := func(text string) bool {
				return strings.Contains(text, "opaque-") || strings.Contains(text, "signature")
			}
			want(t, "whether a record holds a token", holds(r.textOn(queue.Writes)), false)
			want(t, "whether a note holds one", holds(r.textOn(queue.Notes)), true)
			if full {
				r.fillQuota()
			}
			if tell(r, "out"); holds(r.textOn(queue.Notes, queue.Writes)) {
				t.Errorf("on the route {%s}, full: %t, the disk holds %s", route, full, r.textOn(queue.Notes))
			}
		}
	}
}

func TestASwitchHoldsAtAFullQuota(t *testing.T) {
	for _, steps := range []string{"out, set bob Bob, restart, POST b", "set bob Bob, restart, POST b"} {
		r := newBareRig(t, "")
		tell(r, "set ann Ann, POST a")
		r.fillQuota()
		if taken := fmt.Sprint(tell(r, steps).taken); strings.Contains(taken, "ann") {
			t.Errorf("after %s the server took %s", steps, taken)
		}
	}
}

func TestNothingOfASignInReachesTheDisk(t *testing.T) {
	for _, f := range []fetch{
		{line: `POST /session {"password":"s3cret"}`},
		{line: `POST /session {"otp":"s3cret"}`, headers: "authorization:Basic s3cret\n"},
		{line: `POST /session {"text":"` + strings.Repeat("s3cret", queue.ChunkSize/4) + `","password":"x"}`},
		{line: `POST /login {"code":"s3cret"}`, headers: queue.Headers("authorization:Bearer " + jwts["ANN"] + "s3cret\n")},
		{line: `POST /verify {"otp":"1"}`, headers: queue.Headers("authorization:Bearer " + jwts["ANN"] + "s3cret\n")},
		{line: `POST /session?password=s3cret`},
		{line: `POST /search "s3cret"`, headers: "outbox:skip\n"},
	} {
		for _, answer := range []host.Answer{status(200, ""), status(401, ""), status(503, ""), noAnswer} {
			r := newBareRig(t, "")
			r.Store.CommitFate = func(ops []queue.Op) fake.Fate {
				if slices.ContainsFunc(ops, func(op queue.Op) bool { return strings.Contains(op.Text+fake.Text(op.Bytes), "s3cret") }) {
					t.Errorf("%.40s is committed", f.line)
				}
				return fake.Fate{WorkMs: 1}
			}
			r.answerWith(answer)
			made := r.fetch(f)
			r.fetch(fetch{line: "POST /notes", headers: bearer("ann"), readMs: 100})
			r.run(hour)
			want(t, "what the caller hears", made.heard, fmt.Sprint(answer.Status))
			want(t, "the number of requests", len(r.requests), 2)
			want(t, "the headers sent", r.requests[0].Headers.Without("content-type"), f.headers.Without("outbox"))
		}
	}
}

func TestASecretIsStoredOnlyOnRequest(t *testing.T) {
	const line = `POST /vault {"password":"x"}`
	r := newRig(t, "")
	r.pause()
	r.queued(line)
	r.queued(line)
	want(t, "the number of warnings", len(r.warnings), 1)
	want(t, "the reply to an enqueue", r.await(r.enqueue(uuid(1), line, "")).Code, "bad-message")
	r.fetch(fetch{line: line, headers: "outbox:store\n"})
	r.run(second)
	want(t, "the listing", r.listing(), "queued")
	r.resume()
	want(t, "the Outbox header sent", r.requests[2].Headers.Get("outbox"), "")
}

func TestARepeatUnderTheAppsKeyBringsItsNewerToken(t *testing.T) {
	s := tell(newBareRig(t, ""), "revoke ANN")
	for _, token := range []string{"ANN", "ANN2"} {
		s.fetch(fetch{line: "POST /a", headers: bearer(token).With("idempotency-key", "k")})
		s.run(second)
	}
	want(t, "what the server took", fmt.Sprint(s.taken), "[a:ANN2]")
}
