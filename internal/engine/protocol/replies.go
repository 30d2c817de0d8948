package protocol

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

func ReplyOK(r host.Reply) { r.Send(`{"type":"OK"}`, "") }

func ReplyError(r host.Reply, problem *Refusal) {
	r.Send(jsontext.Typed("ERROR").Str("code", problem.Code).Str("message", problem.Message).JSON(), "")
}

// Confirm returns a function that replies with the result of a commit.
func Confirm(r host.Reply) func(error) {
	return func(err error) {
		if err != nil {
			ReplyError(r, StorageFailed(err))
		} else {
			ReplyOK(r)
		}
	}
}

func ReplyEnqueued(r host.Reply, id queue.ID) {
	r.Send(jsontext.Typed("ENQUEUED").Str("id", id.String()).JSON(), "")
}

func ReplyRetried(r host.Reply, count int) {
	r.Send(jsontext.Typed("RETRIED").Int("count", int64(count)).JSON(), "")
}

// EndListing ends a reply whose items are listed writes.
func EndListing(r host.Reply, total int) {
	r.Send(jsontext.Typed("QUEUED_REQUESTS").Int("total", int64(total)).JSON(), "requests")
}

// EndOutcomes ends a reply whose items are outcomes.
func EndOutcomes(r host.Reply) { r.Send(jsontext.Typed("OUTCOMES").JSON(), "outcomes") }

// ReplyRequest answers GET_REQUEST. The server's id and the kept response are JSON, and may be empty.
func ReplyRequest(r host.Reply, listed *jsontext.Object, dependants queue.List, serverID, response string, body []host.Body) {
	ids := make([]string, len(dependants))
	for i, w := range dependants {
		ids[i] = jsontext.Quote(w.ID.String())
	}
	r.Items([]string{listed.Raw("dependants", jsontext.List(ids)).OptRaw("serverId", exactly(serverID)).OptRaw("response", response).JSON()}, body)
	r.Send(jsontext.Typed("REQUEST").JSON(), "request")
}

// Listed is a write as the app sees it. Its next attempt is at 0 if that is not known.
func Listed(w *queue.Write, nextAttemptAt int64) *jsontext.Object {
	parents := make([]string, len(w.Parents))
	for i, id := range w.Parents {
		parents[i] = jsontext.Quote(id.String())
	}
	return summary(new(jsontext.Object), w).Int("position", w.Seq).Raw("headers", w.Headers.JSON()).
		Int("timestamp", w.Created).Int("retries", w.Retries).Str("state", w.State.String()).
		OptStr("reason", w.Details().Reason).OptStr("error", w.Details().Error).Bool("maybeApplied", w.MaybeApplied).
		Raw("dependsOn", jsontext.List(parents)).Str("lane", w.Lane).Int("bodySize", w.Size()).OptInt("nextAttemptAt", nextAttemptAt).
		OptInt("uploaded", w.Confirmed()).Bool("inCollection", w.Role != queue.Plain)
}

// maxHookText is the largest body that a hook is given as text.
const maxHookText = 1 << 20

// HookInput is what the glue needs to call one of a route's hooks.
func HookInput(w *queue.Write, listed *jsontext.Object, account string, timeoutMs int64) string {
	asText := queue.IsText(w.Headers.Get("content-type")) && w.Size() <= maxHookText
	listed.Bool("queued", !w.Awaited).Str("account", account).OptInt("retriedAt", w.Details().Requeued)
	return new(jsontext.Object).Raw("write", listed.JSON()).Bool("asText", asText).Int("timeoutMs", timeoutMs).JSON()
}

// Counts are attempts by outcome, in the order of host.Outcomes.
type Counts [len(host.Outcomes)]int64

func (c *Counts) json() string {
	var o jsontext.Object
	for i, outcome := range host.Outcomes {
		o.Int(string(outcome), c[i])
	}
	return o.JSON()
}

// Stats are one account's totals.
type Stats struct {
	Routes                        []RouteStats
	Delivered, TotalMs, SlowestMs int64
}

type RouteStats struct {
	Prefix string
	Counts Counts
}

func ReplyStats(r host.Reply, s Stats, bytesHeld int64) {
	var routes jsontext.Object
	var all Counts
	attempts := int64(0)
	for _, route := range s.Routes {
		routes.Raw(route.Prefix, route.Counts.json())
		for i, n := range route.Counts {
			all[i], attempts = all[i]+n, attempts+n
		}
	}
	delivery := new(jsontext.Object).Int("count", s.Delivered).Int("meanMs", s.TotalMs/max(s.Delivered, 1)).Int("maxMs", s.SlowestMs)
	r.Send(jsontext.Typed("STATS").Int("attempts", attempts).Raw("outcomes", all.json()).Raw("routes", routes.JSON()).
		Raw("timeToDelivery", delivery.JSON()).Int("bytesHeld", bytesHeld).JSON(), "")
}
