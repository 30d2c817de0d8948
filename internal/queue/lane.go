package queue

import "strings"

// A Lane sends one write at a time, in order.
type Lane struct {
	Waiting List   // Queued and Storing
	Running *Write // or nil

	urgent *Write // the write in Waiting that has inherited the most urgency, if any has
	at     int    // its index in the account's list
}

// Lane is the lane of that name, or nil if it has nothing to send.
func (a *Account) Lane(name string) *Lane { return a.lanes[name] }

// Lanes lists those that have something to send.
func (a *Account) Lanes() []*Lane { return a.laneList }

func (a *Account) indexLane(w *Write, member bool) {
	if w.State != Queued && w.State != Storing && w.State != Running {
		return
	}
	lane := a.lanes[w.Lane]
	if lane == nil {
		lane = &Lane{at: len(a.laneList)}
		a.lanes[w.Lane] = lane
		a.laneList = append(a.laneList, lane)
	}
	switch {
	case w.State != Running:
		lane.Waiting = lane.Waiting.set(w, member)
		lane.noteUrgency(w, member)
	case member:
		lane.Running = w
	default:
		lane.Running = nil
	}
	if len(lane.Waiting) == 0 && lane.Running == nil {
		last := a.laneList[len(a.laneList)-1]
		a.laneList[lane.at], last.at = last, lane.at
		a.laneList = a.laneList[:len(a.laneList)-1]
		delete(a.lanes, w.Lane)
	}
}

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
				q.Account(to.Owner).lanes[to.Lane].noteUrgency(to, true)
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
			if lane.Running != nil {
				continue
			}
			w, priority := lane.Waiting[0], lane.priority()
			better := best == nil || priority > highest || priority == highest && w.Seq < best.Seq
			if better && w.State == Queued && !w.Locked && !a.mayBeBehind(w) && open(w) {
				best, highest = w, priority
			}
		}
		if best == nil {
			return nil
		}
		// A write that was retried or rewritten since may now block it.
		if q.Requeue(best); best.State == Queued {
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
