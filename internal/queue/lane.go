package queue

import (
	"slices"
	"strings"
)

// A Lane sends its queued writes one at a time, in order. While it has none, its direct writes go side by side.
type Lane struct {
	Waiting List // Queued and Storing
	Running List

	queued   int    // how many of them are not Awaited
	urgent   *Write // the write in Waiting that has inherited the most urgency, if any has
	searched int64  // Search has passed over every write in Waiting up to this position
	at       int    // its index in the account's list
}

type laneKey struct {
	name  string
	aside int64
}

func (w *Write) laneKey() laneKey { return laneKey{w.Lane, w.Aside} }

// IsDirect reports whether every write in the lane has a caller waiting.
func (l *Lane) IsDirect() bool { return l.queued == 0 }

// Search gives the first waiting write that fits, or nil. Those that do not fit are not asked about again, until
// they or an earlier one change, or ForgetSearches is called.
func (l *Lane) Search(fits func(*Write) bool) *Write {
	for _, w := range l.Waiting.After(l.searched) {
		if fits(w) {
			return w
		}
		l.searched = w.Seq
	}
	return nil
}

// ForgetSearches makes the next Search of each lane begin at its start.
func (a *Account) ForgetSearches() {
	for _, lane := range a.laneList {
		lane.searched = 0
	}
}

// LaneOf is the lane that a write goes by, or nil if that has nothing to send.
func (q *Queue) LaneOf(w *Write) *Lane { return q.Account(w.Owner).lanes[w.laneKey()] }

// Lanes lists those that have something to send.
func (a *Account) Lanes() []*Lane { return a.laneList }

func (w *Write) isInLane() bool { return w.State == Queued || w.State == Storing || w.State == Running }

// SetQueued says that a write's caller no longer waits. The write need not be in the queue.
func (q *Queue) SetQueued(w *Write) {
	if w.Awaited && q.Contains(w) && w.isInLane() {
		q.LaneOf(w).queued++
	}
	w.Awaited = false
	q.touch(w)
}

// HasStoringBefore reports whether an earlier write of the lane is still being stored.
func (l *Lane) HasStoringBefore(w *Write) bool {
	return slices.ContainsFunc(l.Waiting.Before(w.Seq), func(other *Write) bool { return other.State == Storing })
}

func (a *Account) indexLane(w *Write, member bool) {
	if !w.isInLane() {
		return
	}
	lane := a.lanes[w.laneKey()]
	if lane == nil {
		lane = &Lane{at: len(a.laneList)}
		a.lanes[w.laneKey()] = lane
		a.laneList = append(a.laneList, lane)
	}
	if w.State == Running {
		lane.Running = lane.Running.set(w, member)
	} else {
		lane.Waiting = lane.Waiting.set(w, member)
		lane.noteUrgency(w, member)
		if member {
			lane.searched = min(lane.searched, w.Seq-1)
		}
	}
	if !w.Awaited && member {
		lane.queued++
	} else if !w.Awaited {
		lane.queued--
	}
	if len(lane.Waiting) == 0 && len(lane.Running) == 0 {
		last := a.laneList[len(a.laneList)-1]
		a.laneList[lane.at], last.at = last, lane.at
		a.laneList = a.laneList[:len(a.laneList)-1]
		delete(a.lanes, w.laneKey())
	}
}

// Direct lists the Queued writes of every account in the lanes that are direct.
func (q *Queue) Direct() (direct []*Write) {
	for _, a := range q.accountList {
		for _, lane := range a.laneList {
			for i := 0; lane.IsDirect() && i < len(lane.Waiting); i++ {
				if w := lane.Waiting[i]; w.State == Queued {
					direct = append(direct, w)
				}
			}
		}
	}
	return direct
}

// IsReady reports whether nothing in the queue, but for its lane's order, keeps a write from going out.
func (q *Queue) IsReady(w *Write) bool {
	if w.State != Queued || w.Locked || q.Account(w.Owner).mayBeBehind(w) {
		return false
	}
	q.Requeue(w) // a write that was retried or rewritten since may now block it
	return w.State == Queued
}

// WouldBlock reports whether an earlier write to its resource is in a write's way.
func (q *Queue) WouldBlock(w *Write) bool { return q.Account(w.Owner).blocker(w) != nil }

func (l *Lane) noteUrgency(w *Write, member bool) {
	if !member && l.urgent == w {
		l.urgent = nil
	} else if member && w.urgency > w.Priority && (l.urgent == nil || w.urgency > l.urgent.urgency) {
		l.urgent = w
	}
}

// priority is that of the lane's next write, or of an urgent parent that stands behind it.
func (l *Lane) priority() float64 {
	if l.urgent != nil {
		return max(l.Waiting[0].urgency, l.urgent.urgency)
	}
	return l.Waiting[0].urgency
}

// inheritPriority raises every write that w waits for to w's priority.
func (q *Queue) inheritPriority(w *Write) {
	for todo := []*Write{w}; len(todo) > 0; {
		next := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		lend := func(to *Write) {
			if to == nil || to.urgency >= w.urgency {
				return
			}
			to.urgency = w.urgency
			if to.State == Queued {
				q.LaneOf(to).noteUrgency(to, true)
			}
			todo = append(todo, to)
		}
		lend(next.blocker)
		for _, id := range next.Parents {
			lend(q.Survivor(q.byID[id]))
		}
	}
}

// Next is the write that should go out now, or nil. The candidates are the first write of each idle
// lane, if open accepts it. The highest priority wins, and then the oldest.
func (q *Queue) Next(owner int64, open func(*Write) bool) *Write {
	a := q.Account(owner)
	for {
		var best *Write
		var highest float64
		for _, lane := range a.laneList {
			if len(lane.Running) > 0 {
				continue
			}
			w, priority := lane.Waiting[0], lane.priority()
			better := best == nil || priority > highest || priority == highest && w.Seq < best.Seq
			if better && w.State == Queued && !w.Locked && !a.mayBeBehind(w) && open(w) {
				best, highest = w, priority
			}
		}
		if best == nil || q.IsReady(best) {
			return best
		}
	}
}

// mayBeBehind reports whether an earlier write could prove to be to w's resource, once the UUID in its
// URL has been looked up.
func (a *Account) mayBeBehind(w *Write) bool {
	for _, earlier := range a.unlinked.Before(w.Seq) {
		if earlier.mayShareResource(w) {
			return true
		}
	}
	return false
}

// mayShareResource reports whether w's URL has an unresolved UUID, and matches other's URL up to that UUID.
func (w *Write) mayShareResource(other *Write) bool {
	return (w.State == Storing || w.Locked) && w.mentionsInURL() &&
		strings.HasPrefix(other.URL, w.URL[:max(nextUUID([]byte(w.URL), 0), 0)])
}
