package protocol

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// summary adds what names a write in every event.
func summary(o *jsontext.Object, w *queue.Write) *jsontext.Object {
	return o.Str("id", w.ID.String()).Str("url", w.URL).Str("method", w.Method).OptStr("kind", w.Kind).OptRaw("meta", w.Meta)
}

// Synced is REQUEST_SYNCED for a write, given the one that was sent in its place, or itself. The server's id is JSON,
// and may be empty.
func Synced(w, sent *queue.Write, response Response, serverID string) *jsontext.Object {
	return summary(jsontext.Typed("REQUEST_SYNCED"), w).Int("status", int64(response.Status)).Raw("response", response.JSON).
		OptRaw("serverId", exactly(serverID)).Bool("maybeRepeated", sent.Details().MaybeRepeated)
}

// Failed is REQUEST_SYNC_FAILED for a write, with the state of the one that was sent in its place, or itself.
func Failed(w, sent *queue.Write, response Response, willRetry bool) *jsontext.Object {
	event := summary(jsontext.Typed("REQUEST_SYNC_FAILED"), w).Str("reason", sent.Details().Reason).Str("error", sent.Details().Error).
		Bool("willRetry", willRetry).Bool("maybeApplied", sent.MaybeApplied).Bool("maybeRepeated", sent.Details().MaybeRepeated)
	if response.JSON != "" {
		event.Int("status", int64(response.Status)).Raw("response", response.JSON)
	}
	return event
}

func UploadProgress(w *queue.Write) string { return progress(jsontext.Typed("UPLOAD_PROGRESS"), w) }

func progress(o *jsontext.Object, w *queue.Write) string {
	return summary(o, w).Int("sent", w.Confirmed()).Int("total", w.BodySize).JSON()
}

const changesPulled = "CHANGES_PULLED"

// ChangesPulled takes its changes and its cursor as JSON.
func ChangesPulled(changes, cursor string, hasMore bool) *jsontext.Object {
	return jsontext.Typed(changesPulled).Raw("changes", changes).Raw("cursor", cursor).Bool("hasMore", hasMore)
}

// Outcome makes a final event one that can be stored.
func Outcome(event *jsontext.Object, seq, now int64) string {
	return event.Int("seq", seq).Int("at", now).JSON()
}

// ReadOutcome says of a stored outcome when it was made, and whether it is a pulled page.
func ReadOutcome(json string) (at int64, isPage bool) {
	outcome := jsontext.Parse([]byte(json))
	return queue.Number(outcome.Get("at").Text()), outcome.Get("type").Text() == changesPulled
}

func SyncComplete(successes, failures, remaining int) string {
	return jsontext.Typed("SYNC_COMPLETE").Int("successCount", int64(successes)).Int("failedCount", int64(failures)).
		Int("totalCount", int64(successes+failures)).Int("remaining", int64(remaining)).JSON()
}

// Status is QUEUE_STATUS.
type Status struct {
	Account       string // as JSON
	Writes        *queue.Account
	Pacing        bool         // a write is waiting out a short minIntervalMs, which counts as syncing
	Upload        *queue.Write // the oldest that has begun, or nil
	WaitingFor    string
	NeedsSignIn   bool
	NextAttemptAt int64
	LastError     string
	Paused        bool
	Pull          *PullStatus
}

type PullStatus struct {
	Cursor                   string // as JSON
	LastPulledAt, NextPullAt int64
	Unread                   int
	Error                    string
}

func (s Status) JSON() string {
	var counts jsontext.Object
	for state, writes := range s.Writes.ByState {
		counts.Int(queue.State(state).String(), int64(len(writes)))
	}
	running, current, pull := s.Writes.ByState[queue.Running], "", ""
	if len(running) > 0 {
		current = summary(new(jsontext.Object), running[0]).JSON()
	}
	upload := ""
	if s.Upload != nil {
		upload = progress(new(jsontext.Object), s.Upload)
	}
	if p := s.Pull; p != nil {
		pull = new(jsontext.Object).Raw("cursor", p.Cursor).IntOrNull("lastPulledAt", p.LastPulledAt).IntOrNull("nextPullAt", p.NextPullAt).
			Int("unread", int64(p.Unread)).StrOrNull("error", p.Error).JSON()
	}
	return jsontext.Typed("QUEUE_STATUS").Raw("account", s.Account).Int("totalQueued", int64(len(s.Writes.All))).
		Raw("counts", counts.JSON()).Bool("isSyncing", len(running) > 0 || s.Pacing).Raw("current", current).
		Raw("upload", upload).Bool("needsSignIn", s.NeedsSignIn).StrOrNull("waitingFor", s.WaitingFor).
		IntOrNull("nextAttemptAt", s.NextAttemptAt).StrOrNull("lastError", s.LastError).
		Bool("paused", s.Paused).Raw("pull", pull).JSON()
}
