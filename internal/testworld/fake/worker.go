package fake

import (
	"encoding/binary"
	"math/rand/v2"
	"strings"
	"unique"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/syncer"
)

// Outside is the part of a host.Host that a test plays: the server, the pages and the app's hooks.
// It calls each done through Worker.Later.
type Outside interface {
	Send(request host.Request, done func(*host.Answer)) (abort func())
	Announce(events []string)
	AnyPage(done func(bool))
	Ask(hook host.Hook, argument string, timeoutMs int64, done func(string, error))
	Log(line string)
	Warn(line string)
}

// A Worker is one life of an engine, and its host.Host.
type Worker struct {
	Match  func(record, url string) bool // every collection's matches hook
	Unsent bool
	// UnsentChanges counts the calls of SetUnsent.
	UnsentChanges int
	ticks         int64

	Outside
	Clock  *Clock
	Rand   *rand.Rand
	Config config.Config
	Store  Store
	Engine *syncer.Engine
	// AfterStep, if set, may kill the worker.
	AfterStep func()

	Busy, SyncRequested, Dead bool

	born   int64
	alarms int
}

// NewWorker makes a worker whose engine has yet to be started.
func NewWorker(c config.Config, clock *Clock, disk *Disk, random *rand.Rand, outside Outside) *Worker {
	w := &Worker{Outside: outside, Clock: clock, Rand: random, Config: c, born: clock.Steady}
	w.Store = Store{Disk: disk, Clock: clock, Step: w.Step}
	w.Engine = syncer.New(c, w, &w.Store)
	return w
}

// Step gives the engine an input, unless the worker is dead.
func (w *Worker) Step(input func()) {
	if w.Dead {
		return
	}
	if w.Engine.Step(input); w.AfterStep != nil {
		w.AfterStep()
	}
}

// Later is Step after a while.
func (w *Worker) Later(ms int64, input func()) { w.Clock.After(ms, func() { w.Step(input) }) }

// Kill stops the worker. See Store.Close.
func (w *Worker) Kill(finishCommits bool) {
	w.Dead = true
	w.Store.Close(finishCommits)
}

func (w *Worker) Now() (wall, steady int64) { return w.Clock.Wall(), w.Clock.Steady - w.born }

func (w *Worker) WakeIn(ms int64) {
	w.alarms++
	alarm := w.alarms
	w.Clock.After(ms, func() {
		if alarm == w.alarms {
			w.Step(w.Engine.Alarm)
		}
	})
}

func (w *Worker) Random() float64 { return w.Rand.Float64() }

func (w *Worker) NewID() (id queue.ID) {
	binary.BigEndian.PutUint64(id[:], w.Rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], w.Rand.Uint64())
	return id
}

// Text shares equal texts, so that the reserves of 10,000 engines fit in memory.
func (w *Worker) Text(text string) queue.Chunk { return Chunk(unique.Make(text).Value()) }

// Join gives a Blob, as a browser may.
func (w *Worker) Join(parts []queue.Bytes) queue.Bytes {
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = Text(part)
	}
	return Blob{strings.Join(texts, ""), func(done func(error)) { w.Later(1, func() { done(nil) }) }}
}

func (w *Worker) RouteOf(url, _ string) int {
	for i := range w.Config.Routes {
		if strings.HasPrefix(url, w.Config.Routes[i].Prefix) {
			return i
		}
	}
	return -1
}

func (w *Worker) Tick() int64 {
	w.ticks++
	return w.ticks
}

func (w *Worker) Bytes(bytes []byte) queue.Chunk { return w.Text(string(bytes)) }

func (w *Worker) Matches(_, _ int, record, url string) bool { return w.Match(record, url) }

// AskAbout is for a route whose hooks have nothing to say.
func (w *Worker) AskAbout(_ host.Hook, _ int, _ string, _ queue.Bytes, done func(string)) {
	w.Later(1, func() { done("null") })
}

func (w *Worker) SetUnsent(unsent bool) { w.Unsent, w.UnsentChanges = unsent, w.UnsentChanges+1 }

func (w *Worker) SetBusy(busy bool) { w.Busy = busy }
func (w *Worker) RequestSync()      { w.SyncRequested = true }

// A Reply gives a message's reply to a function, whole, as the page would get it but for bodies.
type Reply struct {
	Done  func(json string)
	items []string
}

func (r *Reply) Items(items []string, _ []host.Body) { r.items = append(r.items, items...) }

func (r *Reply) Send(json, listName string) {
	list := strings.Join(r.items, ",")
	if listName != "request" {
		list = "[" + list + "]"
	}
	if listName != "" {
		json = strings.TrimSuffix(json, "}") + `,"` + listName + `":` + list + "}"
	}
	r.Done(json)
}
