package queue_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// build queues writes that are given as "METHOD path lane priority". The last two may be left out.
// In a path, $1 stands for the id of the first write.
func build(lines ...string) (*queue.Queue, queue.List) {
	q := queue.New()
	var writes queue.List
	for i, line := range lines {
		w := &queue.Write{Seq: int64(i + 1), ID: queue.ID{byte(i + 1)}, Owner: 1}
		_, _ = fmt.Sscan(strings.ReplaceAll(line, "$1", queue.ID{1}.String()), &w.Method, &w.URL, &w.Lane, &w.Priority)
		w.URL = "https://api.test" + w.URL
		w.Mentions = queue.URLMentions(w.URL)
		q.Add(w)
		_, _ = q.Link(w)
		q.Requeue(w)
		writes = append(writes, w)
	}
	return q, writes
}

func TestWhatGoesOutTogetherAndInWhichOrder(t *testing.T) {
	for name, c := range map[string]struct {
		writes []string
		want   string
	}{
		"one lane":             {[]string{"POST /a x", "POST /b x 9"}, "[[1] [2]]"},
		"oldest first":         {[]string{"POST /a x", "POST /b x", "POST /c y"}, "[[1 3] [2]]"},
		"priority":             {[]string{"POST /a x", "POST /b y 1"}, "[[2 1]]"},
		"one resource":         {[]string{"PUT /a/ x", "PUT /a y", "PUT /b y"}, "[[1 3] [2]]"},
		"parent path":          {[]string{"PUT /a x", "POST /a/b y", "PUT /ab z"}, "[[1 3] [2]]"},
		"a POST holds nothing": {[]string{"POST /a x", "PUT /a y"}, "[[1 2]]"},
		"inherited priority":   {[]string{"POST /a x", "PUT /b y", "PUT /b z 5"}, "[[2 1] [3]]"},
	} {
		q, _ := build(c.writes...)
		var rounds [][]int64
		for q.Len() > 0 && len(rounds) < 5 {
			var round []int64
			all := func(*queue.Write) bool { return true }
			for w := q.Next(1, all); w != nil; w = q.Next(1, all) {
				q.Move(w, queue.Running)
				round = append(round, w.Seq)
			}
			for _, seq := range round {
				q.Remove(q.Get(queue.ID{byte(seq)}))
			}
			rounds = append(rounds, round)
		}
		if got := fmt.Sprint(rounds); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAConflictHoldsItsResourceAndAFailureDoesNot(t *testing.T) {
	for state, want := range map[queue.State]queue.State{queue.Conflict: queue.Blocked, queue.Failed: queue.Queued} {
		q, writes := build("PUT /a", "PUT /a")
		if q.Move(writes[0], state); writes[1].State != want {
			t.Errorf("behind a write in state %s, the next is %s", state, writes[1].State)
		}
	}
}

func TestWhenTheLastWriteReplacesTheFirst(t *testing.T) {
	for lines, want := range map[string]bool{
		"PUT /a, PUT /a":                 true,
		"PATCH /a, DELETE /a":            true,
		"PUT /a, PUT /b, PUT /a":         true,
		"PUT /a, POST /b other, PUT /a":  true,
		"PUT /a, PATCH /a":               false,
		"POST /a, POST /a":               false,
		"DELETE /a, DELETE /a":           false,
		"PUT /a, PUT /a other":           false,
		"PUT /a, POST /b, PUT /a":        false,
		"PUT /a, PUT /a/b other, PUT /a": false,
	} {
		q, writes := build(strings.Split(lines, ", ")...)
		first, last, onRoute := writes[0], writes[len(writes)-1], func(*queue.Write) bool { return true }
		if got := q.Replaceable(last, onRoute) == first; got != want {
			t.Errorf("%s: got %t", lines, got)
		}
		if first.Attempted = true; q.Replaceable(last, onRoute) != nil {
			t.Errorf("%s: a write that was attempted is replaced", lines)
		}
	}
}

func TestMergedWritesLeaveWithTheirSurvivor(t *testing.T) {
	q, writes := build("PUT /a", "PUT /a", "PUT /a")
	q.Merge(writes[0], writes[1])
	q.Merge(writes[1], writes[2])
	if last := writes[2]; q.Survivor(writes[0]) != last || !slices.Equal(q.Group(last), writes) || last.State != queue.Queued {
		t.Errorf("the survivor is %s, in a group of %d", last.State, len(q.Group(last)))
	}
	if q.Remove(writes[2]); q.Len() != 0 {
		t.Errorf("%d writes are left", q.Len())
	}
}

func TestAChildWaitsForItsParentsServerID(t *testing.T) {
	for name, c := range map[string]struct {
		state          queue.State
		serverID, want string // no URL is wanted if the child can never be sent
	}{
		"number":    {queue.Done, "42", "https://api.test/a/42"},
		"escaped":   {queue.Done, `"x/y"`, "https://api.test/a/x%2Fy"},
		"no id":     {queue.Done, "", ""},
		"dots":      {queue.Done, `".."`, ""},
		"discarded": {queue.Discarded, "42", ""},
	} {
		q, writes := build("POST /a x", "PUT /a/$1 y")
		parent, child := writes[0], writes[1]
		if child.State != queue.Blocked || q.Children(parent.ID).First() != child {
			t.Fatal("the child does not wait")
		}
		q.Remove(parent)
		err := q.Resolve(child, parent.ID, parent.Receipt(c.state, c.serverID, 0))
		q.Requeue(child)
		if sendable := c.want != ""; (err == nil) != sendable || (child.State == queue.Queued) != sendable || sendable && child.URL != c.want {
			t.Errorf("%s: %s is %s (%v)", name, child.URL, child.State, err)
		}
	}
}
