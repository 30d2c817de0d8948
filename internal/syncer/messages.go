package syncer

import (
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Handle answers a page's message.
func (e *Engine) Handle(m Message) {
	e.pull.noPage = false
	handle, needsBacklog := handlerOf(m.Type)
	run := func() {
		if problem := handle(e, m); problem != nil {
			replyError(m.Reply, problem)
		}
	}
	if needsBacklog {
		e.whenLoaded(run)
	} else {
		run()
	}
}

func handlerOf(messageType string) (handle func(*Engine, Message) *refusal, needsBacklog bool) {
	switch messageType {
	case "SET_TOKEN":
		return (*Engine).setToken, false
	case "SET_SETTINGS":
		return (*Engine).setSettings, false
	case "ENQUEUE":
		return (*Engine).enqueue, false
	case "WAKE":
		return (*Engine).wake, false
	case "FLUSH_QUEUE":
		return (*Engine).flush, false
	case "GET_OUTCOMES":
		return (*Engine).getOutcomes, false
	case "ACK_OUTCOMES":
		return (*Engine).ackOutcomes, false
	case "GET_QUEUED_REQUESTS":
		return (*Engine).list, true
	case "GET_REQUEST":
		return (*Engine).getRequest, true
	case "RETRY_REQUEST":
		return (*Engine).retry, true
	case "DISCARD_REQUEST":
		return (*Engine).discard, true
	case "GET_STATUS":
		return (*Engine).getStatus, true
	case "GET_STATS":
		return (*Engine).getStats, true
	}
	return func(*Engine, Message) *refusal { return badMessage("type is unknown") }, false
}

const okReply = `{"type":"OK"}`

func replyError(reply Reply, problem *refusal) {
	reply.Send(jsontext.Typed("ERROR").Str("code", problem.code).Str("message", problem.message).JSON(), "")
}

func (e *Engine) replyOnceStored(reply Reply) { e.journal.then(confirm(reply)) }

// replyOnceFreed is for a change that holds at a full quota too.
func (e *Engine) replyOnceFreed(reply Reply) { e.journal.thenFreed(confirm(reply)) }

func confirm(reply Reply) func(error) {
	return func(err error) {
		if err != nil {
			replyError(reply, storageFailed(err))
		} else {
			reply.Send(okReply, "")
		}
	}
}

// readFor reads on a page's behalf. If that fails, the page gets the error and done is not called.
func (e *Engine) readFor(reply Reply, queries []queue.Query, done func([][]queue.Row)) {
	e.jobs++
	e.store.Read(queries, func(rows [][]queue.Row, err error) {
		if e.jobs--; err != nil {
			replyError(reply, storageFailed(err))
		} else {
			done(rows)
		}
	})
}

func parseID(text string) (queue.ID, bool) { return queue.ParseID(strings.TrimSpace(text)) }

// A target is the write that a message names.
type target struct {
	id     queue.ID
	write  *queue.Write // nil unless it is in the queue and the current account's; never Merged
	repeat bool         // the message may have been carried out before
}

func (e *Engine) targetOf(m Message) (t target, problem *refusal) {
	if err := jsontext.Decode(m.Fields, func(f *jsontext.Form) {
		var ok bool
		t.id, ok = parseID(f.Value("id").Text())
		f.Check(ok, "id", "the UUID of a write")
		f.Bool("repeat", &t.repeat)
	}); err != nil {
		return t, badMessage(err.Error())
	}
	if w := e.queue.Survivor(e.queue.Get(t.id)); w != nil && w.Owner == e.session.Owner && w.State != queue.Storing {
		t.write = w
	}
	return t, nil
}

// notFound says the same of another account's write as of one that never was.
func notFound(id queue.ID) *refusal {
	return &refusal{"not-found", "The outbox holds no write " + id.String() + " for this account."}
}

func (e *Engine) wake(m Message) *refusal {
	online := false
	if err := jsontext.Decode(m.Fields, func(f *jsontext.Form) { f.Bool("online", &online) }); err != nil {
		return badMessage(err.Error())
	}
	if online {
		e.skipBackoff(true)
	}
	m.Reply.Send(okReply, "")
	return nil
}

// settings are what SET_SETTINGS lays over the config.
type settings struct {
	retry  string // as JSON
	paused bool
	policy RetryPolicy
}

// read changes the settings that the fields name, or none.
func (s *settings) read(fields string, config RetryPolicy) error {
	next := *s
	err := jsontext.Decode(fields, func(f *jsontext.Form) {
		f.Bool("paused", &next.paused)
		if retry := f.Value("retry"); retry.Kind == jsontext.Null {
			next.retry, next.policy = "", config
		} else if retry.Kind != jsontext.Missing {
			f.Nested("retry", next.policy.read)
			next.retry, _ = queue.MergePatches([]byte(next.retry), retry.Raw)
		}
	})
	if err == nil {
		*s = next
	}
	return err
}

func (e *Engine) setSettings(m Message) *refusal {
	s := &e.settings
	wasPaused := s.paused
	if err := s.read(m.Fields, e.config.Retry); err != nil {
		return badMessage(err.Error())
	}
	if wasPaused && !s.paused {
		e.skipBackoff(true)
	}
	e.callers.recheck = true
	e.saveSettings()
	e.replyOnceStored(m.Reply)
	return nil
}

func (e *Engine) saveSettings() {
	e.saveNote(settingsNote, new(jsontext.Object).Bool("paused", e.settings.paused).OptRaw("retry", e.settings.retry).JSON())
}
