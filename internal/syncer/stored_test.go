package syncer_test

import (
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func (r *rig) restartAfter(ms int64) {
	r.Kill(false)
	r.run(ms)
	r.restart()
	r.run(second)
}

func TestReceiptsAndOutcomesLastThirtyDays(t *testing.T) {
	r := newRig(t, "")
	r.enqueue(uuid(1), "POST /notes", "")
	r.run(second)
	r.restartAfter(29 * day)
	r.write("DELETE /notes/" + uuid(1))
	r.run(second)
	r.wantSent("POST /notes", "DELETE /notes/7")
	want(t, "the outcomes", r.outcomes(), "synced")

	r.restartAfter(2 * day)
	want(t, "the outcomes", r.outcomes(), "")
	want(t, "the number of receipts", len(r.disk.Rows(queue.Receipts)), 0)
}

func TestWaitingWriteOutlastsItsParentsReceipt(t *testing.T) {
	r := newRig(t, "")
	r.enqueue(uuid(1), "POST /notes", "")
	r.run(second)
	r.pause()
	r.queued("DELETE /notes/" + uuid(1))
	for range 3 {
		r.restartAfter(31 * day)
	}
	r.resume()
	r.wantSent("POST /notes", "DELETE /notes/7")
}

func TestPulledPagesAreNeverPrunedAndPullingWaits(t *testing.T) {
	r := newRig(t, "", `"pull":{}`)
	r.serve = func(host.Request) host.Answer {
		return host.Answer{Status: 200, Page: `{"changes":[1],"hasMore":true,"cursor":` + strings.Repeat("1", len(r.requests)) + `}`}
	}
	r.run(hour)
	r.restartAfter(40 * day)
	want(t, "the pages stored", strings.Count(r.outcomes(), "page"), 20)
}

// damage kills the worker, and overwrites a row.
func (r *rig) damage(table queue.Table, key, text string) {
	r.Kill(false)
	r.disk.Apply([]queue.Op{queue.Put(table, key, text)}, true)
	r.restart()
}

func TestDamagedCheckpointLosesNoWrite(t *testing.T) {
	r := newRig(t, "")
	r.pause()
	r.queued("POST /a 1")
	r.damage(queue.Notes, "head", `{"lastSeq":"x`)
	want(t, "maybeApplied", r.ask("GET_QUEUED_REQUESTS", "{}").Requests[0].MaybeApplied, true)
	r.queued("POST /b 2")
	r.resume()
	r.wantSent("POST /a 1", "POST /b 2")
}

func TestDamagedSessionGivesNobodyAnothersWrites(t *testing.T) {
	r := newRig(t, "")
	r.pause()
	r.queued("POST /a")
	r.damage(queue.Notes, "session", "")
	want(t, "a mention of the session", strings.Contains(r.ask("GET_STATUS", "{}").LastError, "session"), true)
	r.signIn("work")
	r.queued("POST /b")
	r.resume()
	r.wantSent("POST /b")
	want(t, "the number of writes kept", len(r.disk.Rows(queue.Writes)), 1)
}

func TestDamagedRowIsSetAsideAndReportedOnce(t *testing.T) {
	for table, key := range map[queue.Table]string{queue.Writes: queue.Key(1), queue.Bodies: queue.ChunkKey(1, 0)} {
		r := newRig(t, "")
		r.pause()
		r.queued("POST /a 1")
		r.queued("POST /b 2")
		r.damage(table, key, "garbage")
		r.resume()
		r.restartAfter(0)
		r.wantSent("POST /b 2")
		want(t, "the listing", r.listing(), "failed unreadable")
		want(t, "the outcomes", r.outcomes(), "unreadable, synced")
	}
}

// Whatever a row holds, the engine starts, answers in JSON, and delivers a new write.
func FuzzStoredRow(f *testing.F) {
	rows := []struct {
		table queue.Table
		key   string
	}{
		{queue.Notes, "head"}, {queue.Notes, "session"}, {queue.Notes, "settings"}, {queue.Notes, "hold/write/1"},
		{queue.Notes, "feed/1"}, {queue.Notes, "dropped/1"}, {queue.Writes, queue.Key(2)}, {queue.Writes, queue.Key(3)},
		{queue.Receipts, uuid(1)}, {queue.Outcomes, queue.OutcomeKey(1, 1)},
	}
	record := `{"seq":2,"id":"` + uuid(2) + `","owner":1,"method":"POST","url":"` + api + `/a","body":2,"size":40`
	for row, text := range []string{
		`{"lastSeq":9,"lastOutcome":1,"count":2,"hasReceipts":true,"armed":[{"from":1,"to":2}],"unanswered":[{"from":2,"to":3}],"tallies":[{"owner":1}]}`,
		`{"owner":1,"lastOwner":2,"authorization":"Bearer t","accounts":[{"name":"home","owner":1}],"handovers":[{"from":2,"to":1,"through":3}]}`,
		`{"paused":false,"retry":{"maxRetries":1}}`, `{"from":1,"until":2,"network":true}`, `{"cursor":1,"pulledAt":1}`,
		record + `,"more":{"uploadUrl":"https://files.test/1"}}`,
		record + `,"meta":{"a":1},"parents":[{"id":"` + uuid(1) + `"}],"mentions":[{"id":"` + uuid(1) + `","at":2,"in":1}],"more":{"edits":[{"at":1,"len":2,"text":"x"}]}}`,
		strings.Replace(record, "2", "3", 1) + `,"state":"merged","more":{"into":"` + uuid(2) + `"}}`,
		record + `,"state":"done","more":{"serverId":7,"finished":1}}`, `{"type":"REQUEST_SYNCED","seq":1,"at":1}`,
	} {
		f.Add(uint8(row), text)
		f.Add(uint8(row), text[:len(text)/2])
	}
	f.Add(uint8(len(rows)-1), `{""}`)
	f.Fuzz(func(t *testing.T, row uint8, text string) {
		r := newRig(t, "")
		r.await(r.enqueue(uuid(1), "POST /notes", ""))
		r.run(100)
		r.pause()
		r.enqueue(uuid(2), `POST /a ["`+uuid(1)+`"]`, "")
		r.enqueue(uuid(3), "PUT /b/"+uuid(2), "")
		r.run(100)
		damaged := rows[int(row)%len(rows)]
		r.damage(damaged.table, damaged.key, text)
		r.signIn("home")
		r.resume()
		r.listing()
		r.outcomes()
		r.ask("GET_STATUS", "{}")
		r.ask("GET_REQUEST", `{"id":"`+uuid(2)+`"}`)
		r.requests = nil
		r.fetch(fetch{line: "POST /new 1", lane: "new"})
		r.run(second)
		for _, sent := range r.requests {
			if sent.URL == api+"/new" && fake.Text(sent.Body) == "1" {
				return
			}
		}
		t.Error("a new write is not sent")
	})
}
