package simreads

import (
	"cmp"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

// repair has the user deal with the first stuck write of each record.
func (s *sim) repair() {
	signIns := s.signIns
	s.ask("GET_QUEUED_REQUESTS", fields{}, func(list *reply) {
		for _, listed := range list.Requests {
			r := s.recordOf(listed)
			if signIns == s.signIns && r != nil && !r.busy && (listed.State == "failed" || listed.State == "conflict") {
				s.require(r.owner == s.account, Private, "%s is shown a write of %v", s.account, r)
				s.repairWrite(r, listed)
			}
		}
	})
}

// recordOf also finds a write whose id the app was never told.
func (s *sim) recordOf(listed *reply) *record {
	for _, r := range s.records {
		id := strings.TrimPrefix(listed.URL, listURL+"/")
		if id == r.serverID || id == r.appID || id == r.writes[0].id || slices.ContainsFunc(r.writes, func(w *write) bool { return w.id == listed.ID }) {
			return r
		}
	}
	for _, r := range s.records {
		if strings.Contains(s.bodyOf(listed.ID), `"name":`+asJSON(r.name)+",") {
			r.writes[0].id = listed.ID
			return r
		}
	}
	return nil
}

func (s *sim) repairWrite(r *record, listed *reply) {
	r.busy = true
	target := fields{"id": listed.ID}
	done := func(*reply) { r.busy = false }
	switch {
	case listed.Method == "POST" && !s.clientIDs && r.serverID != "":
		s.counts["creates confirmed"]++
		target["serverId"] = r.serverID
		s.ask("CONFIRM_REQUEST", target, done)
	case s.chance(0.25):
		s.counts["discards"]++
		s.dropWrites(r, "DISCARD_REQUEST", target)
	case listed.State == "failed" && s.chance(0.7) || listed.Method == "POST" && !s.clientIDs:
		s.ask("RETRY_REQUEST", target, done)
	default:
		before := len(r.versions) - 1
		s.ask("GET_CONFLICT", target, func(c *reply) {
			if r.busy = false; c.Type == "ERROR" || !c.Fresh || r.owner != s.account {
				return
			}
			s.require(r.mayLackReceipt || slices.ContainsFunc(r.versions[before:], func(v note) bool { return c.Theirs == nil && v.Deleted || c.Theirs != nil && v == *c.Theirs }),
				ReadsMatch, "theirs is %s; %v", asJSON(c.Theirs), r)
			s.resolve(r, listed.ID, c)
		})
	}
}

func (s *sim) resolve(r *record, id string, c *reply) {
	s.counts["conflicts resolved"]++
	last := r.writes[len(r.writes)-1]
	if c.Theirs == nil && c.Mine != nil && !s.clientIDs && r.current().Deleted && r.serverID != "" && !r.mayLackReceipt && s.kills == 0 && !s.fillsQuota {
		s.createAgain(r, id, *c.Mine)
		return
	}
	if s.chance(0.3) || c.Mine == nil && last.method != "DELETE" || c.Theirs == nil && (!s.clientIDs || c.Mine == nil) {
		s.dropWrites(r, "RESOLVE_CONFLICT", fields{"id": id, "choice": "theirs"})
		return
	}
	w := &write{method: "DELETE", note: last.note, droppedAt: never, seenRemark: cmp.Or(c.Theirs, new(note)).Remark, optional: true}
	var choice any = "mine"
	if c.Mine != nil {
		if w.method, w.note = "PUT", *c.Mine; s.chance(0.5) {
			w.note = *cmp.Or(c.Merged, c.Mine)
			w.note.Last = s.now()
			choice = w.note
		}
	}
	for _, old := range r.writes { // it takes the place of the last, and shares its outcome
		if old.droppedAt == never {
			w.id = cmp.Or(old.id, w.id)
		}
	}
	if c.Theirs == nil {
		r.creates = 1
	}
	earlier := r.writes
	r.writes = append(r.writes, w)
	r.busy, r.repairedAt = true, never
	request := fields{"id": id, "choice": choice}
	s.ask("RESOLVE_CONFLICT", request, func(answer *reply) {
		r.busy, r.repairedAt = false, s.now()
		// An error may follow a change that could not be stored yet, and a repeat is confirmed whatever became of it.
		w.optional = answer.Type == "ERROR" || request["repeat"] == true
		for _, old := range earlier {
			old.optional = old.optional || old.method == "DELETE" || w.method == "DELETE"
		}
	})
}

// createAgain keeps mine over a deletion. The server gives it another id, so to the model it is another record.
func (s *sim) createAgain(old *record, id string, mine note) {
	s.counts["records created again"]++
	r := s.newRecord()
	mine.Name, mine.Last = r.name, s.now()
	w := &write{method: "POST", note: mine, droppedAt: never}
	r.writes, r.busy, r.repairedAt, old.busy, old.repairedAt = []*write{w}, true, never, true, never
	s.ask("RESOLVE_CONFLICT", fields{"id": id, "choice": mine}, func(answer *reply) {
		r.busy, r.repairedAt, old.busy, old.repairedAt = false, s.now(), false, s.now()
		if answer.Type == "ERROR" {
			w.droppedAt = s.now()
			return
		}
		for _, replaced := range old.writes {
			if replaced.droppedAt == never && replaced.note.Last > old.current().Last {
				replaced.droppedAt = s.now()
			}
			replaced.id, replaced.optional = "", true
		}
	})
}

// dropWrites posts a message that discards some of a record's writes. The outcomes say which.
func (s *sim) dropWrites(r *record, messageType string, f fields) {
	r.busy, r.repairedAt = true, never
	losses, wasFull := s.losses, s.quotaFull
	s.ask(messageType, f, func(*reply) {
		r.busy, r.repairedAt = false, s.now()
		for _, w := range r.writes {
			discarded := w.id != "" && slices.ContainsFunc(s.disk.Rows(queue.Outcomes), func(row queue.Row) bool {
				return strings.Contains(row.Text, `"id":"`+w.id) && strings.Contains(row.Text, `"reason":"discarded"`)
			})
			if discarded && w.note.Last > r.current().Last {
				w.droppedAt = min(w.droppedAt, s.now())
			}
			// At a full quota no outcome is stored. Without its create, a record's other writes can only fail.
			w.optional = w.optional || discarded || wasFull || s.fillsQuota && w.id == f["id"] || s.fillsQuota && losses != s.losses || r.writes[0].optional && r.serverID == ""
		}
	})
}

func (s *sim) bodyOf(id string) string {
	for _, row := range s.disk.Rows(queue.Writes) {
		if strings.Contains(row.Text, `"id":"`+id) {
			w, _ := queue.ParseRecord(row.Text)
			for _, chunk := range s.disk.Query(queue.One(queue.Bodies, queue.ChunkKey(w.BodyID, 0))) {
				return fake.Text(chunk.Bytes)
			}
		}
	}
	return ""
}
