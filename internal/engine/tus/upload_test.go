package tus_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/tus"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

func TestTheNextStepFollowsFromTheAnswer(t *testing.T) {
	const url = "https://api.test/files/1"
	at := func(offset string) host.Answer {
		return host.Answer{Status: 204, Headers: queue.Headers("").With("upload-offset", offset)}
	}
	for name, c := range map[string]struct {
		uploadURL string
		answers   []host.Answer
		result    tus.Result
		outcome   host.Outcome
		next      string
	}{
		"created":          {"", []host.Answer{{Status: 201, Location: url}}, tus.Advanced, host.Done, "PATCH 0-4"},
		"no location":      {"", []host.Answer{{Status: 201}}, tus.Stopped, host.Reject, "POST 0-0"},
		"resumed":          {url, []host.Answer{at("3")}, tus.Advanced, host.Done, "PATCH 3-7"},
		"last chunk":       {url, []host.Answer{at("4"), at("8")}, tus.Advanced, host.Done, "PATCH 8-10"},
		"nothing taken":    {url, []host.Answer{at("4"), at("4")}, tus.Stopped, host.Retry, "PATCH 4-8"},
		"offset too large": {url, []host.Answer{at("11")}, tus.Stopped, host.Reject, "HEAD 0-0"},
		"offset hidden":    {url, []host.Answer{{Status: 204}}, tus.Stopped, host.Reject, "HEAD 0-0"},
		"locked":           {url, []host.Answer{{Status: 423}}, tus.Stopped, host.Retry, "HEAD 0-0"},
		"expired":          {url, []host.Answer{{Status: 410}}, tus.Gone, host.Retry, "POST 0-0"},
		"401":              {url, []host.Answer{{Status: 401}}, tus.Stopped, host.Auth, "HEAD 0-0"},
		"401 elsewhere":    {"https://cdn.test/1", []host.Answer{{Status: 401}}, tus.Stopped, host.Reject, "HEAD 0-0"},
	} {
		w, route := &queue.Write{URL: "https://api.test/files", BodySize: 10, Headers: "x-app:1\n"}, &config.Route{ChunkBytes: 4}
		w.EditDetails().UploadURL = c.uploadURL
		u := tus.Begin(w, route)
		var result tus.Result
		var v retry.Verdict
		for _, answer := range c.answers {
			result, v = u.Read(u.Next(), &answer, retry.Judge(route, &answer, 0), 1)
		}
		step := u.Next()
		if next := fmt.Sprintf("%s %d-%d", step.Method, step.From, step.To); result != c.result || v.Outcome != c.outcome || next != c.next {
			t.Errorf("%s: result %d, outcome %s, next %s", name, result, v.Outcome, next)
		}
		if (step.Headers.Get("x-app") != "") != strings.HasPrefix(step.URL, "https://api.test/") {
			t.Errorf("%s: %s is sent %q", name, step.URL, step.Headers)
		}
	}
}
