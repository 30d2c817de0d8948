package syncer_test

import (
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
)

func TestBadMessageNamesItsCauseAndChangesNothing(t *testing.T) {
	id := `"id":"` + uuid(1) + `"`
	post := `"method":"POST","id":"` + uuid(2) + `"`
	for _, row := range [][4]string{ // type, fields, code, part of the message
		{"SET_TOKEN", ``, "bad-message", "token"},
		{"SET_TOKEN", `"token":"undefined"`, "bad-message", "send null"},
		{"SET_TOKEN", `"token":"a\nb"`, "bad-message", "line break"},
		{"SET_TOKEN", `"token":"t","account":{}`, "bad-message", "account"},
		{"SET_SETTINGS", `"paused":false,"retry":{"jitter":"much"}`, "bad-message", "retry.jitter"},
		{"ENQUEUE", `"method":"GET"`, "bad-message", "method"},
		{"ENQUEUE", `"method":"POST","id":"1"`, "bad-message", "UUID"},
		{"ENQUEUE", post + `,"priority":"high"`, "bad-message", "priority"},
		{"ENQUEUE", post + `,"headers":{"x-name":"Ж"}`, "bad-message", "x-name"},
		{"ENQUEUE", post + `,"headers":{"a b":"c"}`, "bad-message", "a b"},
		{"ENQUEUE", post + `,"dependsOn":"` + uuid(1) + `"`, "bad-message", "dependsOn"},
		{"ENQUEUE", post + `,"dependsOn":["` + uuid(9) + `"]`, "bad-dependency", uuid(9)},
		{"ENQUEUE", post + `,"dependsOn":["` + uuid(2) + `"]`, "bad-dependency", uuid(2)},
		{"GET_QUEUED_REQUESTS", `"state":"done"`, "bad-message", "state"},
		{"GET_QUEUED_REQUESTS", `"limit":-1`, "bad-message", "limit"},
		{"GET_REQUEST", `"id":"` + uuid(9) + `"`, "not-found", uuid(9)},
		{"RETRY_REQUEST", id, "wrong-state", "queued"},
		{"DISCARD_REQUEST", `"id":7`, "bad-message", "id"},
		{"ACK_OUTCOMES", `"upTo":1`, "bad-message", "upTo"},
		{"WAKE", `"online":1`, "bad-message", "online"},
	} {
		r := newRig(t, "")
		r.pause()
		r.await(r.enqueue(uuid(1), "POST /notes", ""))
		got := r.await(r.post(host.Message{Type: row[0], Fields: "{" + row[1] + "}", URL: api + "/notes"}))
		if got.Code != row[2] || !strings.Contains(got.Message, row[3]) {
			t.Errorf("%s {%s} gets %s %s: %s", row[0], row[1], got.Type, got.Code, got.Message)
		}
		r.run(second)
		want(t, "the listing after "+row[1], r.listing(), "queued")
	}
}
