package retry_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

const (
	site     = "https://app.test"
	notes    = site + "/api/notes"
	document = "<!DOCTYPE html><title>Hello</title>"
	form     = document + `<input name=user><INPUT name="p" TYPE = 'Password'>`
)

var (
	noAnswer = host.Answer{Failure: host.NetworkFailure}
	up       = host.Answer{Status: 404}
)

func data(status int, body string) host.Answer {
	return host.Answer{Status: status, Headers: "content-type:application/json\n", Body: fake.Chunk(body)}
}

func page(body string) host.Answer {
	return host.Answer{Status: 200, Headers: "content-type:Text/HTML; charset=utf-8\n", Body: fake.Chunk(body)}
}

func at(url string, answer host.Answer) host.Answer {
	answer.RedirectedTo = url
	return answer
}

// A bench judges answers on one route. Its probes and GETs get the answer in other.
type bench struct {
	*fake.Rig
	route *config.Route
	other host.Answer
}

// newBench takes more members for the route, each with a comma before it.
func newBench(route string) *bench {
	b := &bench{Rig: fake.NewRig(new(fake.Disk), `{"routes":[{"prefix":"`+site+`/api/","sameOrigin":true`+route+`}]}`), other: up}
	b.route = &b.Config.Routes[0]
	b.Serve = func(host.Request) *host.Answer { return new(b.other) }
	return b
}

func (b *bench) probe(answer host.Answer) {
	b.other = answer
	b.Do(func() { b.Prober.Probe(b.route, func(retry.Probe) {}) })
}

// judge gives the outcome, or "unconfirmed" or "outage", and the problem. The write is a POST unless it says otherwise.
func (b *bench) judge(w queue.Write, answer host.Answer, exposure retry.Exposure) (outcome, problem string) {
	w.Method, w.URL = cmp.Or(w.Method, "POST"), notes
	b.Do(func() {
		b.Prober.JudgeWrite(retry.Case{Write: &w, Route: b.route, Answer: &answer, Awaited: w.Awaited, Exposure: exposure}, func(v retry.Verdict) {
			if outcome, problem = string(v.Outcome), v.Problem; v.Unconfirmed {
				outcome = "unconfirmed"
			} else if v.Outage {
				outcome = "outage"
			}
		})
	})
	return outcome, problem
}

func TestEvidence(t *testing.T) {
	var plain queue.Write
	json, awaited := queue.Write{JSON: true}, queue.Write{JSON: true, Awaited: true}
	const failed = `{"errors":[{"message":"No such note"}],"data":null}`
	for name, c := range map[string]struct {
		write         queue.Write
		answer, other host.Answer
		want, says    string
	}{
		"a portal":                     {json, page(document), page(""), "wait", "portal"},
		"a portal, to a caller":        {awaited, page(document), page(""), "wait", ""},
		"a portal's script":            {json, page("<script>location='/'</script>"), page(""), "wait", ""},
		"a page from one URL":          {json, page("\ufeff\r\n<!-- x --><HTML>"), up, "unconfirmed", "web page"},
		"a page that Accept rules out": {queue.Write{Headers: "accept:application/json\n"}, page(document), up, "unconfirmed", ""},
		"a page for a form":            {queue.Write{Headers: "accept:application/json, */*\n"}, page(document), page(""), "done", ""},
		"a bare OK":                    {json, page("OK"), page(""), "done", ""},
		"JSON labelled HTML":           {json, page(`{"a":"<html>"}`), page(""), "done", ""},
		"a fragment":                   {json, page("<li>Milk</li>"), page(""), "done", ""},

		"a login page":               {plain, at(site+"/accounts/login/", page(form)), up, "auth", "sign-in"},
		"a login page, to a caller":  {awaited, at(site+"/users/sign_in", page(form)), up, "auth", ""},
		"a return address":           {plain, at(site+"/?ReturnUrl=%2Fapi", page(form)), up, "auth", ""},
		"a settings page":            {plain, at(site+"/settings", page(form)), up, "unconfirmed", "loginUrl"},
		"a login page with no field": {plain, at(site+"/login", page(document)), up, "unconfirmed", "loginUrl"},
		"a page that says password":  {plain, at(site+"/notes/7?next=8", page(document+`<input name="password-hint"> type=password`)), up, "done", ""},

		"a slash added":            {json, at(notes+"/", data(200, "[1]")), data(200, "[1,2]"), "reject", notes + "/ instead"},
		"another host":             {json, at("https://www.app.test/api/notes", data(200, `{"items":[]}`)), data(200, `{"items":[1]}`), "reject", "GET"},
		"a GET that is refused":    {json, at(notes+"/", data(405, "")), up, "reject", "GET"},
		"a GET that is unanswered": {json, at(notes+"/", data(200, "[]")), noAnswer, "unconfirmed", "GET"},
		"a 307 that ends in 201":   {json, at(notes+"/", data(201, `{"id":1}`)), data(200, "[]"), "done", ""},
		"a 307 that ends in 200":   {json, at(notes+"/", data(200, `{"id":1}`)), data(200, "[]"), "done", ""},
		"a 303 to the new record":  {json, at(notes+"/1", data(200, `{"id":1}`)), data(200, `{"id":1}`), "done", ""},

		"GraphQL errors":           {json, data(200, failed), up, "reject", "No such note"},
		"and a null field":         {json, data(200, `{"data":{"add":null},"errors":[{"message":"No"}]}`), up, "reject", ""},
		"and the type alone":       {json, data(200, `{"data":{"__typename":"Mutation","add":null},"errors":[{"message":"No"}]}`), up, "reject", ""},
		"in a batch":               {json, data(200, `[{"data":{"a":1}},`+failed+`]`), up, "reject", ""},
		"beside a result":          {json, data(200, `{"data":{"add":{"id":1}},"errors":[{"message":"No"}]}`), up, "done", ""},
		"no errors":                {json, data(200, `{"errors":[]}`), up, "done", ""},
		"a record that has errors": {json, data(200, `{"id":1,"errors":[{"message":"Typo"}]}`), up, "done", ""},
		"207":                      {json, data(207, "[]"), up, "reject", "207"},
		"a body that is cut":       {json, host.Answer{Status: 200, Body: fake.Chunk(`{"id"`), Cut: true}, up, "done", ""},

		"404 to a DELETE":          {queue.Write{Method: "DELETE", MaybeApplied: true}, data(404, ""), up, "reject", "token"},
		"404 to a repeated DELETE": {queue.Write{Method: "DELETE", Reached: true}, data(404, ""), up, "done", ""},
		"410 to a DELETE":          {queue.Write{Method: "DELETE"}, data(410, ""), up, "done", ""},
		"410 to a POST":            {json, data(410, ""), up, "reject", ""},
	} {
		b := newBench(`,"loginUrl":false`)
		b.other = c.other
		if got, problem := b.judge(c.write, c.answer, retry.Exposure{}); got != c.want || !strings.Contains(problem, c.says) {
			t.Errorf("%s is %s (%s), want %s", name, got, problem, c.want)
		}
	}
}

func TestServerErrors(t *testing.T) {
	for want, statuses := range map[string][]int{
		"retry": {500, 519, 531}, "wait": {502, 503, 520, 521, 522, 523, 525, 526, 527, 528, 529, 530}, "unconfirmed": {504, 524},
	} {
		for _, status := range statuses {
			b := newBench("")
			if got, _ := b.judge(queue.Write{}, data(status, ""), b.Prober.Expose(b.route)); got != want {
				t.Errorf("%d is %s, want %s", status, got, want)
			}
			b.other = data(status, "")
			if got, _ := b.judge(queue.Write{}, b.other, b.Prober.Expose(b.route)); (got == "outage") != (want != "retry") {
				t.Errorf("%d is %s when the probe gets it too", status, got)
			}
		}
	}
}

func TestWhatIsSafeToRepeat(t *testing.T) {
	for name, c := range map[string]struct {
		route string
		write queue.Write
		echo  string
		want  string
	}{
		"POST":                {want: "unconfirmed"},
		"PATCH":               {write: queue.Write{Method: "PATCH"}, want: "unconfirmed"},
		"PUT":                 {write: queue.Write{Method: "PUT"}, want: "retry"},
		"DELETE":              {write: queue.Write{Method: "DELETE"}, want: "retry"},
		"an upload":           {route: `,"upload":{}`, want: "retry"},
		"a named header":      {route: `,"idempotencyHeader":"X-Key"`, want: "retry"},
		"no header":           {route: `,"idempotencyHeader":false`, want: "unconfirmed"},
		"the app's key":       {write: queue.Write{AppKey: true}, want: "retry"},
		"an echo":             {echo: `"k"`, want: "retry"},
		"an echo, unquoted":   {echo: "k", want: "retry"},
		"the server's own id": {echo: "other", want: "unconfirmed"},
	} {
		b := newBench(c.route)
		b.Prober.SawEcho(&queue.Write{Key: `"k"`}, b.route, &host.Answer{Headers: queue.Headers("").With("idempotency-key", c.echo)})
		if got, problem := b.judge(c.write, noAnswer, b.Prober.Expose(b.route)); got != c.want || strings.Contains(problem, "CORS") {
			t.Errorf("%s is %s (%s), want %s", name, got, problem, c.want)
		}
	}
}

func TestABadSignalLeavesNothingUnconfirmed(t *testing.T) {
	blip := func(b *bench) { b.probe(noAnswer); b.probe(up) }
	nothing := func(*bench) {}
	for name, c := range map[string]struct {
		before, during func(*bench)
		want           string
	}{
		"a steady link":            {nothing, nothing, "unconfirmed"},
		"the probe fails too":      {nothing, func(b *bench) { b.other = noAnswer }, "outage"},
		"the probe times out":      {nothing, func(b *bench) { b.other = host.Answer{Failure: host.Timeout} }, "outage"},
		"begun in an outage":       {func(b *bench) { b.probe(noAnswer) }, func(b *bench) { b.other = up }, "wait"},
		"a probe failed meanwhile": {nothing, blip, "wait"},
		"a flapping link":          {func(b *bench) { blip(b); b.Pass(50_000); blip(b); b.Pass(50_000) }, nothing, "wait"},
		"that has settled":         {func(b *bench) { blip(b); blip(b); b.Pass(600_000) }, nothing, "unconfirmed"},
	} {
		b := newBench("")
		c.before(b)
		exposure := b.Prober.Expose(b.route)
		c.during(b)
		if got, _ := b.judge(queue.Write{}, noAnswer, exposure); got != c.want {
			t.Errorf("%s: the outcome is %s, want %s", name, got, c.want)
		}
	}
}

func TestResetTimes(t *testing.T) {
	for _, reset := range []string{"2", "2.0", "1800000002", "1800000002.000", "1800000002000"} {
		answer := host.Answer{Status: 429, Headers: queue.Headers("x-ratelimit-remaining:0\n").With("x-ratelimit-reset", reset)}
		if got := retry.Judge(new(config.Route), &answer, fake.Epoch).RetryAfterMs; got != 2000 {
			t.Errorf("%s is %d ms away", reset, got)
		}
	}
}
