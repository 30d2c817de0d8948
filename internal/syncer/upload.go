package syncer

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	minUploadChunk = 256 << 10
	// slowChunkMs leaves a chunk well inside the minute that Firefox gives a worker.
	slowChunkMs = 15_000
)

// An upload is an attempt by tus 1.0: make the upload or ask how far it got, then send the rest in
// chunks. Whatever goes wrong is settled as for any other write.
type upload struct {
	offset  int64   // as the server last said
	created *Answer // if this attempt made it
}

func (e *Engine) startUpload(a *attempt) {
	a.upload = new(upload)
	e.pull.uploads++
	if w := a.write; w.Details().UploadURL == "" {
		e.createUpload(a)
	} else {
		e.uploadStep(a, Request{Method: "HEAD"})
	}
}

func (e *Engine) createUpload(a *attempt) {
	w := a.write
	headers := a.keyed(w.Headers).Without("content-type").With("tus-resumable", "1.0.0").With("upload-length", itoa(w.BodySize))
	if metadata := uploadMetadata(w.Headers); metadata != "" {
		headers = headers.With("upload-metadata", metadata)
	}
	e.exchange(a, Request{Method: "POST", URL: w.URL, Headers: headers}, func(answer *Answer) {
		v := e.judge(a, answer)
		if v.outcome == Done && !strings.HasPrefix(answer.Location, "http") {
			v.outcome, v.problem = Reject, "The server gave no Location for the upload. Is it a tus server, and do its CORS rules expose that header?"
		}
		if v.outcome != Done {
			e.settle(a, v, answer)
			return
		}
		a.upload.created = answer
		w.EditDetails().UploadURL, w.MaybeApplied, w.Dirty = answer.Location, true, true
		e.continueUpload(a, answer)
	})
}

func uploadMetadata(headers queue.Headers) string {
	own, fileType := headers.Get("upload-metadata"), headers.Get("content-type")
	if fileType == "" || strings.Contains(","+strings.ReplaceAll(own, ", ", ","), ",filetype ") {
		return own
	}
	return strings.TrimPrefix(own+",filetype "+base64.StdEncoding.EncodeToString([]byte(fileType)), ",")
}

func (e *Engine) continueUpload(a *attempt, last *Answer) {
	w, u := a.write, a.upload
	e.announceFor(w.Owner, e.summary(jsontext.Typed("UPLOAD_PROGRESS"), w).Int("sent", u.offset).Int("total", w.BodySize).JSON())
	if u.offset == w.BodySize {
		e.settle(a, verdict{outcome: Done}, last)
		return
	}
	size := a.route.ChunkBytes
	if size == 0 {
		size = max(minUploadChunk, int64(queue.ChunkSize)>>min(w.Details().Halvings, 8))
	}
	e.loadRange(w.BodyID, w.BodySize, u.offset, min(u.offset+size, w.BodySize), func(chunk queue.Bytes, err error) {
		if err != nil {
			e.bodyLost(a, err)
			return
		}
		headers := queue.Headers("content-type:application/offset+octet-stream\n").With("upload-offset", itoa(u.offset))
		e.uploadStep(a, Request{Method: "PATCH", Headers: headers, Body: chunk})
	})
}

// uploadHeaders are for the upload's own URL. On another origin they hold nothing of the app's.
func uploadHeaders(w *queue.Write, route *Route) queue.Headers {
	var headers queue.Headers
	if queue.Origin(w.Details().UploadURL) == queue.Origin(w.URL) {
		headers = w.Headers.Without("content-type").Without("upload-metadata")
		if route.KeyHeader != "" {
			headers = headers.Without(route.KeyHeader)
		}
	}
	return headers.With("tus-resumable", "1.0.0")
}

// uploadStep sends a HEAD or a PATCH. Either answers with the server's offset.
func (e *Engine) uploadStep(a *attempt, request Request) {
	w, u := a.write, a.upload
	request.URL, request.Headers = w.Details().UploadURL, uploadHeaders(w, a.route).Overlaid(request.Headers)
	began := e.steady
	e.exchange(a, request, func(answer *Answer) {
		if took := e.steady - began; request.Body != nil && took > slowChunkMs {
			w.EditDetails().Halvings++
		} else if request.Body != nil && answer.Failure == "" && took < slowChunkMs/4 {
			w.EditDetails().Halvings = max(0, w.Details().Halvings-1)
		}
		v := e.judge(a, answer)
		offset, err := strconv.ParseInt(answer.Headers.Get("upload-offset"), 10, 64)
		switch {
		// tus lets a server answer 403 to the HEAD of an upload that is gone. If the user really may not upload,
		// the new creation is refused too.
		case answer.Status == 404 || answer.Status == 410 || answer.Status == 403 && request.Method == "HEAD" && v.outcome == Reject:
			// Under the old key, the server might hand out the same dead upload again.
			w.EditDetails().UploadURL, w.EditDetails().Uploaded, w.Attempted, w.MaybeApplied = "", 0, false, false
			w.EditDetails().Restarts++
			e.renewKey(w, a.route)
			v = verdict{outcome: Retry, problem: "The upload has expired, and starts again."}
		case answer.Status == 409, answer.Status == 423: // a cut request has yet to end on the server
			v.outcome = Retry
		case v.outcome == Auth && a.credential == credential{}:
			v.outcome = Reject
		case v.outcome != Done:
		case err != nil || offset < 0 || offset > w.BodySize:
			v.outcome, v.problem = Reject, "The server gave no usable Upload-Offset. Do its CORS rules expose that header?"
		case request.Body != nil && offset <= u.offset:
			v.outcome, v.problem = Retry, "The server took nothing of the chunk."
		default:
			if u.offset = offset; offset > w.Details().Uploaded {
				w.EditDetails().Uploaded, w.Retries, w.Failures = offset, w.Details().Restarts, 0
			}
			e.credentialWorks(a.credential)
			e.continueUpload(a, answer)
			return
		}
		e.settle(a, v, answer)
	})
}

// forCaller prefers the answer that made the upload, since that one says where it is.
func (a *attempt) forCaller(last *Answer) *Answer {
	if a.upload != nil && a.upload.created != nil {
		return a.upload.created
	}
	return last
}
