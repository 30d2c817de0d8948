// Package tus sends a write's body by tus 1.0: make the upload or ask how far it got, then send the rest in
// chunks. An Upload only works out the next request, and notes its progress in the write. The engine sends it.
// Cleanup asks the server to delete uploads that were discarded.
package tus

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	minChunk = 256 << 10
	// slowChunkMs leaves a chunk well inside the minute that Firefox gives a worker.
	slowChunkMs = 15_000
)

// An Upload is one attempt.
type Upload struct {
	write   *queue.Write
	route   *config.Route
	offset  int64 // as the server last said
	located bool  // the server has said so in this attempt
	created *host.Answer
}

func Begin(w *queue.Write, route *config.Route) *Upload { return &Upload{write: w, route: route} }

// Sent is how many bytes the server has confirmed.
func (u *Upload) Sent() int64 { return u.offset }

// Created is the answer that made the upload, if this attempt did.
func (u *Upload) Created() *host.Answer { return u.created }

// A Step is the next request. A PATCH is to be given the body's bytes from From to To.
type Step struct {
	host.Request
	From, To int64
}

func (u *Upload) Next() Step {
	w := u.write
	url := w.Details().UploadURL
	switch {
	case url == "":
		headers := u.route.WithKey(w.Headers, w).Without("content-type").With("tus-resumable", "1.0.0").With("upload-length", queue.Digits(w.BodySize))
		if metadata := metadataOf(w.Headers); metadata != "" {
			headers = headers.With("upload-metadata", metadata)
		}
		return Step{Request: host.Request{Method: "POST", URL: w.URL, Headers: headers}}
	case !u.located:
		return Step{Request: host.Request{Method: "HEAD", URL: url, Headers: headersFor(w, u.route)}}
	}
	size := cmp.Or(u.route.ChunkBytes, max(minChunk, int64(queue.ChunkSize)>>min(w.Details().Halvings, 8)))
	headers := headersFor(w, u.route).With("content-type", "application/offset+octet-stream").With("upload-offset", queue.Digits(u.offset))
	return Step{host.Request{Method: "PATCH", URL: url, Headers: headers}, u.offset, min(u.offset+size, w.BodySize)}
}

func metadataOf(headers queue.Headers) string {
	own, fileType := headers.Get("upload-metadata"), headers.Get("content-type")
	if fileType == "" || strings.Contains(","+strings.ReplaceAll(own, ", ", ","), ",filetype ") {
		return own
	}
	return strings.TrimPrefix(own+",filetype "+base64.StdEncoding.EncodeToString([]byte(fileType)), ",")
}

// headersFor are for the upload's own URL. On another origin they hold nothing of the app's.
func headersFor(w *queue.Write, route *config.Route) queue.Headers {
	var headers queue.Headers
	if isOwnOrigin(w) {
		headers = w.Headers.Without("content-type").Without("upload-metadata")
		if route.KeyHeader != "" {
			headers = headers.Without(route.KeyHeader)
		}
	}
	return headers.With("tus-resumable", "1.0.0")
}

func isOwnOrigin(w *queue.Write) bool {
	return queue.Origin(w.Details().UploadURL) == queue.Origin(w.URL)
}

// A Result is what a step came to.
type Result int

const (
	Advanced Result = iota // the server has confirmed Sent bytes
	Stopped                // the attempt ends with the verdict
	Gone                   // as Stopped, and the write needs a new key, or the server might hand out the same dead upload
)

// Read takes the answer to a step, its verdict as for any write, and the time that it took.
func (u *Upload) Read(step Step, answer *host.Answer, v retry.Verdict, tookMs int64) (Result, retry.Verdict) {
	if step.Method == "POST" {
		return u.readCreation(answer, v)
	}
	w, d := u.write, u.write.EditDetails()
	if step.Method == "PATCH" && tookMs > slowChunkMs {
		d.Halvings++
	} else if step.Method == "PATCH" && answer.Failure == "" && tookMs < slowChunkMs/4 {
		d.Halvings = max(0, d.Halvings-1)
	}
	offset, err := strconv.ParseInt(answer.Headers.Get("upload-offset"), 10, 64)
	switch {
	// tus lets a server answer 403 to the HEAD of an upload that is gone. If the user really may not upload,
	// the new creation is refused too.
	case answer.IsGone() || answer.Status == 403 && step.Method == "HEAD" && v.Outcome == host.Reject:
		d.UploadURL, d.Uploaded, w.Attempted, w.MaybeApplied = "", 0, false, false
		d.Restarts++
		return Gone, retry.Verdict{Outcome: host.Retry, Problem: "The upload has expired, and starts again."}
	case answer.Status == 409, answer.Status == 423: // a request that was cut has yet to end on the server
		v.Outcome = host.Retry
	case v.Outcome == host.Auth && !isOwnOrigin(w): // it was sent no token, so a new one would not help
		v.Outcome = host.Reject
	case v.Outcome != host.Done:
	case err != nil || offset < 0 || offset > w.BodySize:
		v.Outcome, v.Problem = host.Reject, "The server gave no usable Upload-Offset. Do its CORS rules expose that header?"
	case step.Method == "PATCH" && offset <= u.offset:
		v.Outcome, v.Problem = host.Retry, "The server took nothing of the chunk."
	default:
		if u.offset, u.located = offset, true; offset > d.Uploaded {
			d.Uploaded, w.Retries, w.Failures = offset, d.Restarts, 0
		}
		d.UploadLost = d.Uploaded - offset
		return Advanced, v
	}
	return Stopped, v
}

func (u *Upload) readCreation(answer *host.Answer, v retry.Verdict) (Result, retry.Verdict) {
	if v.Outcome == host.Done && !strings.HasPrefix(answer.Location, "http") {
		v.Outcome, v.Problem = host.Reject, "The server gave no Location for the upload. Is it a tus server, and do its CORS rules expose that header?"
	}
	if v.Outcome != host.Done {
		return Stopped, v
	}
	w := u.write
	u.created, u.located = answer, true
	w.EditDetails().UploadLost = w.Details().Uploaded
	w.EditDetails().UploadURL, w.MaybeApplied, w.Dirty = answer.Location, true, true
	return Advanced, v
}
