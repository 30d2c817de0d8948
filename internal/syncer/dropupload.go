package syncer

import "github.com/wasm-outbox/wasm-outbox/internal/queue"

// maxDropTries bounds the asking. Uploads that the server does not hear of are left to expire.
const maxDropTries = 20

// droppedUploads are unfinished uploads that the server is yet to be asked to delete. They are stored,
// because an upload can be discarded only while it is not being sent, which mostly means offline.
type droppedUploads struct {
	all    []*queue.Write // no longer in the queue
	asking bool
}

func (e *Engine) dropUpload(w *queue.Write) {
	if w.Details().UploadURL == "" {
		return
	}
	dropped := &queue.Write{Seq: e.nextSeq(), ID: w.ID, Owner: w.Owner, Method: w.Method, URL: w.URL, Headers: w.Headers, Options: e.optionsOf(w)}
	dropped.EditDetails().UploadURL = w.Details().UploadURL
	e.dropped.all = append(e.dropped.all, dropped)
	e.saveNote(droppedNote+queue.Key(dropped.Seq), dropped.Record())
}

func (e *Engine) restoreDropped(record string) error {
	w, err := queue.ParseRecord(record)
	if err == nil {
		e.dropped.all = append(e.dropped.all, w)
	}
	return err
}

func (e *Engine) askToDropUploads() {
	d := &e.dropped
	if _, held := e.held(holdName{kind: holdDrop}); held || d.asking {
		return
	}
	for i, w := range d.all {
		route := e.route(w)
		if e.obstacleOn(route, w.Owner).stands || route != nil && !e.accountVerified() {
			continue
		}
		forget := func() {
			d.all = append(d.all[:i], d.all[i+1:]...)
			e.drop(queue.Notes, droppedNote+queue.Key(w.Seq))
		}
		if route == nil {
			forget()
			return
		}
		request := Request{Method: "DELETE", URL: w.Details().UploadURL, Headers: uploadHeaders(w, route), Options: w.Options, TimeoutMs: route.TimeoutMs}
		if queue.Origin(request.URL) == queue.Origin(w.URL) {
			request.Headers = e.signed(route, request.Headers)
		}
		d.asking = true
		e.jobs++
		e.host.Send(request, func(answer *Answer) {
			d.asking = false
			e.jobs--
			v := judgeAnswer(route, answer, e.now)
			if w.Failures++; v.outcome == Done || v.outcome == Reject && answer.Status != 423 || w.Failures == maxDropTries {
				forget()
				return
			}
			e.obeyRetryAfter(w.URL, v)
			e.saveNote(droppedNote+queue.Key(w.Seq), w.Record())
			e.hold(holdName{kind: holdDrop}, e.backoff(w.Failures), v.network)
		})
		return
	}
}
