package syncer_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

const (
	api    = "https://app.test/api"
	second = 1000
	hour   = 3600 * second
	day    = 24 * hour

	// These are members of a route.
	keyed   = `"idempotencyHeader":"Idempotency-Key"`
	ordered = `"lane":"one"`
)

// A rig is one engine on fake time, signed in as "home". Nothing happens until run is called.
type rig struct {
	*testing.T
	*fake.Worker
	disk fake.Disk

	// serve answers after 10 ms. By default it says 200, and gives the id 7.
	serve func(host.Request) host.Answer
	// takesMs, if set, replaces the 10 ms.
	takesMs   func(host.Request) int64
	refreshed string // what the app answers when it is asked for a token, as JSON
	warnings  []string
	requests  []request
	events    []string
}

type request struct {
	host.Request
	at int64
}

// newRig takes more members for the route, and for the config.
func newRig(t *testing.T, route string, more ...string) *rig {
	t.Helper()
	r := newBareRig(t, route, more...)
	r.signIn("home")
	return r
}

// newBareRig is newRig for an app that has never sent SET_TOKEN.
func newBareRig(t *testing.T, route string, more ...string) *rig {
	t.Helper()
	routes := `"routes":[{"prefix":"` + api + `/","sameOrigin":true` + strings.TrimSuffix(","+route, ",") + `}]`
	return newRigOf(t, "{"+strings.Join(append(more, routes), ",")+"}")
}

// newRigOf is newBareRig for a whole config.
func newRigOf(t *testing.T, configJSON string) *rig {
	t.Helper()
	parsed, err := config.Parse(configJSON)
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{T: t}
	r.Worker = fake.NewWorker(parsed, new(fake.Clock), &r.disk, rand.New(rand.NewPCG(1, 1)), r)
	r.restart()
	return r
}

// restart kills the worker, and returns as soon as the next one takes calls. It may still be loading.
func (r *rig) restart() {
	r.Kill(false)
	old := r.Store
	r.Worker = fake.NewWorker(r.Config, r.Clock, &r.disk, r.Rand, r)
	r.Store.ReadFate, r.Store.CommitFate = old.ReadFate, old.CommitFate
	ready := false
	r.Step(func() { r.Engine.Start(func(error) { ready = true }) })
	r.until(func() bool { return ready })
}

func (r *rig) run(ms int64) { r.Clock.Run(ms) }

func (r *rig) until(done func() bool) {
	r.Helper()
	for ticks := 0; !done(); ticks++ {
		if !r.Clock.Tick() || ticks > 100_000 {
			r.Fatal("what is awaited never happens")
		}
	}
}

func (r *rig) Send(sent host.Request, done func(*host.Answer)) (abort func()) {
	r.requests = append(r.requests, request{sent, r.Clock.Steady})
	answer := ok(`{"id":7}`)
	if r.serve != nil {
		answer = r.serve(sent)
	}
	ms, over := int64(10), false
	if r.takesMs != nil {
		ms = r.takesMs(sent)
	}
	end := func(answer host.Answer) {
		if answer.Request = sent; !over {
			over = true
			done(&answer)
		}
	}
	timeOut := func() { end(host.Answer{Failure: host.Timeout}) }
	if ms > sent.TimeoutMs && !sent.Patient {
		r.Later(sent.TimeoutMs, timeOut)
	} else {
		r.Later(ms, func() { end(answer) })
	}
	return func() { r.Later(0, timeOut) }
}

func ok(body string) host.Answer { return host.Answer{Status: 200, Body: fake.Chunk(body)} }

// answerWith gives these answers to the next writes, and then goes back to the default.
func (r *rig) answerWith(answers ...host.Answer) {
	r.serve = func(sent host.Request) host.Answer {
		next := answers[0]
		if sent.Method == "HEAD" {
			return host.Answer{Failure: host.NetworkFailure}
		} else if answers = answers[1:]; len(answers) == 0 {
			defer func() { r.serve = nil }()
		}
		return next
	}
}

func (r *rig) Announce(events []string) { r.events = append(r.events, events...) }
func (r *rig) AnyPage(done func(bool))  { r.Later(1, func() { done(true) }) }
func (r *rig) Warn(line string)         { r.warnings = append(r.warnings, line) }
func (r *rig) Log(string)               {}

func (r *rig) Ask(hook host.Hook, argument string, _ int64, done func(string, error)) {
	result := "null"
	switch hook {
	case host.PullURL:
		result = `"` + api + `/changes?after=` + argument + `"`
	case host.RefreshToken:
		result = cmp.Or(r.refreshed, result)
	}
	r.Later(1, func() { done(result, nil) })
}

// wantSent compares the writes that have gone out, each as "METHOD /path body".
func (r *rig) wantSent(want ...string) {
	r.Helper()
	var got []string
	for _, sent := range r.requests {
		if queue.IsWriteMethod(sent.Method) {
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s %.100s", sent.Method, strings.TrimPrefix(sent.URL, api), fake.Text(sent.Body))))
		}
	}
	if !slices.Equal(got, want) {
		r.Errorf("sent %q\nwant %q", got, want)
	}
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// A fetch is a write and its caller. Only line is required.
type fetch struct {
	line      string // "METHOD /path body"
	lane, tab string
	headers   queue.Headers
	readMs    int64 // until its body is at hand
	hookMs    int64 // that queuedResponse takes

	heard string // a status, "202 reason" or a refusal's code
	id    string
	made  *host.Made
}

func (r *rig) write(line string) *fetch { return r.fetch(fetch{line: line}) }

func (r *rig) fetch(f fetch) *fetch {
	method, rest, _ := strings.Cut(f.line, " ")
	path, body, _ := strings.Cut(rest, " ")
	r.Step(func() {
		r.Engine.Catch(host.Incoming{
			Method: method, URL: api + path, Route: r.RouteOf(api+path, method), Lane: f.lane, Page: "tab" + f.tab, Caller: caller{&f, r.Worker},
			Headers: queue.Headers("content-type:application/json\n").Overlaid(f.headers),
			Read:    func(done func(queue.Bytes, error)) { r.Later(f.readMs, func() { done(fake.Body(body), nil) }) },
		})
	})
	return &f
}

// queued makes a write, and waits for its caller to hear.
func (r *rig) queued(line string) *fetch {
	f := r.write(line)
	r.until(func() bool { return f.heard != "" })
	return f
}

type caller struct {
	*fetch
	worker *fake.Worker
}

func (c caller) Present(done func(bool))    { c.worker.Later(1, func() { done(true) }) }
func (c caller) Answer(answer *host.Answer) { c.heard = fmt.Sprint(answer.Status) }
func (c caller) Queued(id queue.ID, reason, _ string, made *host.Made) {
	c.heard, c.id, c.made = "202 "+reason, id.String(), made
}
func (c caller) Heard(done func())             { c.worker.Later(c.hookMs, done) }
func (c caller) Stored(queue.ID)               {}
func (c caller) Refuse(code, _ string, _ bool) { c.heard = code }

// A reply is any reply, outcome or listed write.
type reply struct {
	Type, Code, Message, ID, State, Reason string
	Retries                                int
	MaybeApplied, MaybeRepeated            bool
	Requests, Outcomes                     []reply
	LastError                              string
	Base, Mine, Theirs, Merged             json.RawMessage
}

// post returns a reply that is filled in when it comes.
func (r *rig) post(m host.Message) *reply {
	got := new(reply)
	m.Reply = &fake.Reply{Done: func(text string) {
		if err := json.Unmarshal([]byte(text), got); err != nil {
			r.Errorf("%v in %s", err, text)
		}
	}}
	r.Step(func() { r.Engine.Handle(m) })
	return got
}

func (r *rig) await(got *reply) reply {
	r.Helper()
	r.until(func() bool { return got.Type != "" })
	return *got
}

func (r *rig) ask(messageType, fields string) reply {
	r.Helper()
	return r.await(r.post(host.Message{Type: messageType, Fields: fields}))
}

// enqueue takes more fields, each with a comma before it.
func (r *rig) enqueue(id, line, more string) *reply {
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	fields := fmt.Sprintf(`{"id":%q,"method":%q%s}`, id, method, more)
	return r.post(host.Message{Type: "ENQUEUE", Fields: fields, URL: api + path, Body: fake.Body(body), BodyType: "application/json"})
}

func uuid(n int) string { return fmt.Sprintf("00000000-0000-4000-8000-%012d", n) }

func (r *rig) signIn(account string) {
	r.ask("SET_TOKEN", fmt.Sprintf(`{"account":%q,"token":"token-of-%s"}`, account, account))
}

func (r *rig) pause() { r.ask("SET_SETTINGS", `{"paused":true}`) }

// resume lets a second pass before and after.
func (r *rig) resume() {
	r.run(second)
	r.ask("SET_SETTINGS", `{"paused":false}`)
	r.run(second)
}

// listing gives each write as "state" or "state reason".
func (r *rig) listing() string {
	var states []string
	for _, w := range r.ask("GET_QUEUED_REQUESTS", "{}").Requests {
		states = append(states, strings.TrimSpace(w.State+" "+w.Reason))
	}
	return strings.Join(states, ", ")
}

// outcomes gives each as "synced" or its reason.
func (r *rig) outcomes() string {
	var all []string
	for _, o := range r.ask("GET_OUTCOMES", "{}").Outcomes {
		all = append(all, map[string]string{"REQUEST_SYNCED": "synced", "CHANGES_PULLED": "page"}[o.Type]+o.Reason)
	}
	return strings.Join(all, ", ")
}

// addBacklog pauses, and gives an account that is away enough writes to take a worker 100 ms to load.
func (r *rig) addBacklog() {
	r.signIn("away")
	r.pause()
	for n := range 40 {
		r.queued(fmt.Sprint("POST /backlog ", n))
	}
	r.signIn("home")
	r.Store.ReadFate = func(queries []queue.Query) fake.Fate {
		if queries[0].Table == queue.Writes {
			return fake.Fate{WorkMs: 100}
		}
		return fake.Fate{WorkMs: 1}
	}
}
