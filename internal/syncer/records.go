package syncer

import (
	"cmp"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/inspect"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/reader"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// What sending a write of a collection takes, beyond sending any write.

// assignRole works out what a write does to a collection. It must not be in the queue's indexes meanwhile.
func (p *parts) assignRole(w *queue.Write) {
	if w.Role, w.Described = queue.Plain, false; p.config.HasCollections() && w.URL != "" && p.router.Of(w) != nil && !p.router.Of(w).Uploads(w) {
		at := p.reader.AddressOf(w)
		w.Role, w.HasClientIDs = at.RoleOf(w.Method), at.Def != nil && at.Def.ClientIDs
		w.Described = p.router.Of(w).ChangesHook
	}
}

// orderBatch gives a queued batch, or an update by filter, its place among the writes to each record that it changes.
func (p *parts) orderBatch(w *queue.Write, done func()) {
	if !w.Described || w.Role != queue.Plain || w.Method != "POST" && w.Method != "PATCH" {
		done()
		return
	}
	p.reader.RecordsChangedBy(w, func(urls []string) {
		if len(urls) > 0 && p.queue.Contains(w) {
			p.queue.Change(w, func() { w.EditDetails().Records = urls })
			p.journal.Save(w)
		}
		done()
	})
}

// idNameOf is the member in which a write's record has its id.
func (p *parts) idNameOf(w *queue.Write) string {
	if w.Role != queue.Plain {
		return config.LastName(p.reader.AddressOf(w).Def.ID)
	}
	return config.LastName(cmp.Or(p.router.Of(w), new(config.Route)).ServerID)
}

// resolveETag puts the version that an earlier write made in place of the temporary ETag that stood for it. If that
// write was discarded, the version is the one that it was itself based on.
func (s *sender) resolveETag(w *queue.Write, done func()) {
	id, isTemporary := collection.WriteOfETag(w.Headers.Get("if-match"))
	if !isTemporary {
		done()
		return
	}
	s.linker.lookUp([]queue.ID{id}, func(found receipt.Found) {
		earlier := cmp.Or(found[id], s.queue.Get(id))
		switch w.Dirty = true; {
		case earlier == nil || earlier.Seq >= w.Seq:
			done() // the server will refuse it as a conflict, which is better than overwriting what nobody has seen
			return
		case found[id] == nil:
			w.Headers = withVersion(w.Headers, earlier.Headers.Get("if-match"))
		default:
			w.Headers = withVersion(w.Headers, earlier.Details().Version)
		}
		s.resolveETag(w, done)
	})
}

func withVersion(headers queue.Headers, etag string) queue.Headers {
	if etag == "" {
		return headers.Without("if-match")
	}
	return headers.With("if-match", etag)
}

// isInDoubt reports whether w creates a record under the app's own id, and may have done so already.
func isInDoubt(w *queue.Write) bool { return w.CreatesByClientID() && w.MaybeApplied }

// settleDoubt reads the record. It sends the create again only if the server has none.
func (s *sender) settleDoubt(a *attempt, create func()) {
	w, at := a.write, s.reader.RecordOf(a.write)
	url := at.RecordURL(at.ID)
	if strings.HasSuffix(w.URL, "/") {
		url += "/"
	}
	s.exchange(a, readFor(w, url), func(answer *host.Answer, v retry.Verdict) {
		if answer.IsGone() {
			answer.Consume(create)
		} else {
			s.settler.settle(a, v, answer)
		}
	})
}

// readFor is a GET with the headers that say who is asking.
func readFor(w *queue.Write, url string) host.Request {
	return host.Request{Method: "GET", URL: url, Headers: w.Headers.Without("content-type").Without("if-match").With("accept", "application/json")}
}

// judgeMissingRecord is for a 404 to a queued edit or delete. Someone else has deleted the record, unless the server
// is treating a dead token as a guest's. A guest would see an empty list, so a delete is done only if the list is not that.
func (s *sender) judgeMissingRecord(a *attempt, v retry.Verdict, done func(retry.Verdict)) {
	w := a.write
	if w.Role == queue.Edits {
		v.Outcome, v.Problem = host.Conflict, "The record has been deleted on the server."
		done(v)
		return
	}
	at := s.reader.RecordOf(w)
	request := readFor(w, at.List)
	request.Headers, _ = s.accounts.Sign(w, a.route, request.Headers)
	request.Options, request.TimeoutMs = a.route.ReadOptions(), a.route.TimeoutMs
	s.loop.Send(request, func(answer *host.Answer) {
		list, err := collection.ParseList(at.Def, answer.Headers, queue.FirstBytes(answer.Body, host.MaxAnswerBytes))
		s.reader.KnowsOtherRecords(w, func(others bool) {
			// A list that is too long to be read whole is not empty either.
			long := answer.Body != nil && answer.Body.Size() >= host.MaxAnswerBytes
			if listed := retry.Judge(a.route, answer, s.loop.Now()); !listed.Final() {
				v = listed
			} else if answer.Status == 200 && (long || err == nil && (list.Len() > 0 || !others)) {
				v.Outcome = host.Done
			}
			done(v)
		})
	})
}

// unknownVersion stands for the version that a write made, if its answer was lost and others may have changed the
// record since. No server has it, so a write that is based on it conflicts.
const unknownVersion = `"outbox-unknown"`

// noteDelivery tells a write's collection of it, if it has one. It gives the server's id, as JSON.
func (s *settler) noteDelivery(w *queue.Write, text []byte, answer *host.Answer, serverID string) string {
	if !w.ChangesRecords() {
		return serverID
	}
	if w.EditDetails().Version = answer.Headers.Get("etag"); answer.Status == 0 || answer.Request.Method == "GET" && !s.reader.IsAsSent(w, text, answer) {
		w.EditDetails().Version = unknownVersion
	}
	return cmp.Or(s.reader.Delivered(w, text, answer, serverID), serverID)
}

// versionLeftBy is the ETag that a write's record has once the write has left, as far as its user knows.
func versionLeftBy(w *queue.Write, state queue.State) string {
	switch {
	case w.Role == queue.Plain:
		return ""
	case state == queue.Done:
		return w.Details().Version
	}
	return w.Headers.Get("if-match")
}

// mayChain keeps a route's chain from basing a record's write on another tab's, which its user has not seen.
func (s *settler) mayChain(w, next *queue.Write) bool {
	return next.Role == queue.Plain || !s.router.Of(next).ChainETag || reader.FromOnePage(w, next)
}

// forgetReadsAt erases the kept answers if a request that is not stored signs a user out, or may have signed
// another in. An app with no page code says so in no other way. The answer is nil before it is sent.
func (in *intake) forgetReadsAt(url string, answer *host.Answer) {
	signsIn := answer != nil && answer.Failure == "" && answer.Status < 400 && inspect.SignsIn(url) && in.accounts.IsUnnamed()
	if in.config.HasCollections() && (signsIn || inspect.SignsOut(url)) {
		in.reader.Kept().Erase()
	}
}
