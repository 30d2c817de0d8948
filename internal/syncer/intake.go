package syncer

import (
	"cmp"
	"slices"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/body"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/callers"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/inspect"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/receipt"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	maxWrites = 100_000
	// readWatchMs is how often bodies that are still being read are checked against their timeout.
	readWatchMs = 1000
)

// The intake stores new writes.
type intake struct {
	*parts
	reading  []*arrival // caught, and waiting for their bodies
	watching bool
	repeats  loop.Waiters // see joinSameKey
	keyed    queue.List   // being stored under a key of the app's that was found free
}

// An arrival is a write that has yet to be stored or refused.
type arrival struct {
	write    *queue.Write
	route    *config.Route
	body     queue.Bytes
	fetch    *host.Incoming // nil for an ENQUEUE
	choice   inspect.Choice
	hasRoom  bool  // the outbox was not full when it came
	caughtAt int64 // steady
	job      *loop.Job
}

// catch fixes a write's place at once, since bodies finish reading in any order.
func (in *intake) catch(request host.Incoming) {
	choice, reason, err := judgeHeaders(request.URL, &request.Headers)
	if err != nil {
		problem := protocol.BadHeader(err.Error())
		request.Caller.Refuse(problem.Code, problem.Message, false)
		return
	}
	claimed := request
	if reason != "" { // its own token may be a refresh token or a password, and must not be taken for the account's
		claimed.Headers = claimed.Headers.Without("authorization")
	}
	w := in.newWrite(claimed, receipt.Tag(in.host.NewID()))
	w.Awaited = in.router.Of(w).RespondWithinMs > 0
	a := in.takePlace(w, request.Caller, in.router.Of(w).RespondWithinMs)
	a.fetch, a.choice = &request, choice
	in.reading = append(in.reading, a)
	request.Read(func(bytes queue.Bytes, err error) {
		if i := slices.Index(in.reading, a); i >= 0 {
			in.reading = slices.Delete(in.reading, i, i+1)
		} else {
			a.job = in.loop.Begin()
		}
		if a.body = bytes; err != nil {
			in.refuse(a, protocol.UnreadableBody(err))
		} else if reason != "" {
			in.mustNotStore(a, reason)
		} else {
			in.store(a)
		}
	})
	in.watchReading()
}

// judgeHeaders takes the Outbox header out. The reason is empty unless the request is known not to be stored.
func judgeHeaders(url string, headers *queue.Headers) (choice inspect.Choice, reason inspect.Reason, err error) {
	if choice, *headers, err = inspect.ReadChoice(*headers); choice == inspect.Skip {
		reason = inspect.Skipped
	} else if choice == inspect.Undecided {
		reason = inspect.Request(url, *headers)
	}
	return choice, reason, err
}

// watchReading lets a lane go on past a body that is still streaming in after timeoutMs. Like a blocked write,
// it has its old place once it is whole.
func (in *intake) watchReading() {
	if in.watching || len(in.reading) == 0 {
		return
	}
	in.watching = true
	in.loop.After(readWatchMs, func() {
		in.reading = slices.DeleteFunc(in.reading, func(a *arrival) bool {
			late := in.queue.Contains(a.write) && in.loop.Steady()-a.caughtAt >= a.route.TimeoutMs
			if late {
				in.queue.Remove(a.write)
				a.job.End()
			}
			return late
		})
		in.watching = false
		in.watchReading()
	})
}

func (in *intake) newWrite(request host.Incoming, id queue.ID) *queue.Write {
	route := &in.config.Routes[request.Route]
	w := &queue.Write{
		Seq: in.journal.NextSeq(), ID: id, State: queue.Storing, Created: in.loop.Now(), Route: route.Index + 1, Page: request.Page,
		Method: request.Method, URL: request.URL, Headers: request.Headers, Options: request.Options,
		Lane: cmp.Or(request.Lane, route.DefaultLane()), Priority: route.Priority, Mentions: queue.URLMentions(request.URL),
	}
	in.accounts.Claim(w, route)
	w.Key = w.Headers.Get(route.KeyHeader)
	w.AppKey, w.IsNew = w.Key != "", true
	in.assignRole(w)
	in.queue.Intern(w)
	return w
}

func (in *intake) takePlace(w *queue.Write, c host.Caller, patienceMs int64) *arrival {
	now := in.loop.Steady()
	a := &arrival{write: w, route: in.router.Of(w), hasRoom: in.backlog.count() < maxWrites, caughtAt: now, job: in.loop.Begin()}
	in.puller.SawPage()
	in.callers.Add(w, callers.Caller{Caller: c, Deadline: now + patienceMs})
	in.accounts.Retain(w)
	in.backlog.place(w)
	return a
}

// store looks for repeats first. There may be no room for a second copy, and a write that is stored must not be refused.
func (in *intake) store(a *arrival) {
	w := a.write
	body.Fingerprint(w, a.body, func(fingerprint int64, bytes queue.Bytes, err error) {
		if err != nil {
			in.refuse(a, protocol.UnreadableBody(err))
			return
		}
		w.Fingerprint, a.body = fingerprint, bytes
		in.inspect(a)
	})
}

func (in *intake) inspect(a *arrival) {
	w := a.write
	draft := in.newDraft(w, w.Seq, a.body, w.Headers)
	draft.Inspect(in.idNameOf(w), func(reason inspect.Reason, problem *protocol.Refusal) {
		stores := reason == "" || a.choice == inspect.Store
		if stores || reason == inspect.GraphQLRead {
			in.accounts.LearnFrom(w)
		}
		if !stores {
			in.mustNotStore(a, reason)
			return
		}
		in.unlessRepeat(a, func() {
			if in.queue.Contains(w) {
				in.queue.Change(w, func() { draft.AttachTo(w) })
			} else {
				draft.AttachTo(w)
			}
			if !a.hasRoom {
				problem = protocol.QueueFull
			}
			in.stage(a, draft, problem)
		})
	})
}

func (in *intake) stage(a *arrival, draft *body.Draft, problem *protocol.Refusal) {
	if problem != nil {
		in.cannotStore(a, problem)
		return
	}
	draft.StageAllButLast(func(problem *protocol.Refusal) {
		switch {
		case problem != nil:
			in.cannotStore(a, problem)
		case a.write.Role != queue.Plain && a.write.Headers.Get("if-match") != "":
			in.backlog.whenLoaded(func() {
				in.reader.Rebase(a.write)
				in.insert(a, draft)
			})
		default:
			in.insert(a, draft)
		}
	})
}

// newDraft is for a body of w. An upload is a file whatever its type, so it is not searched for temporary ids.
func (p *parts) newDraft(w *queue.Write, id int64, bytes queue.Bytes, headers queue.Headers) *body.Draft {
	if route := p.router.Of(w); route != nil && route.Uploads(w) {
		return p.bodies.NewDraft(id, bytes, "")
	}
	return p.bodies.NewDraft(id, bytes, headers.Get("content-type"))
}

func (in *intake) insert(a *arrival, draft *body.Draft) {
	w := a.write
	if in.backlog.loaded {
		in.linker.findParents(w)
		in.sender.intendIfNext(w, a.route)
	}
	in.accounts.WillStore(w)
	in.journal.Insert(func() []queue.Op {
		if in.backlog.isRepeat(w) {
			return nil
		}
		return append(draft.FinalOps(), queue.Put(queue.Writes, queue.Key(w.Seq), w.Record()))
	}, func(err error) {
		if err != nil || in.backlog.isRepeat(w) {
			draft.Abandon()
		}
		if err != nil {
			in.cannotStore(a, protocol.StorageFailed(err))
			return
		}
		if a.job.End(); w.ChangesRecords() { // its answer is made of it
			draft.Cache()
		}
		in.accept(w)
		if !in.gate.Paused() {
			in.prober.Recheck(a.route)
		}
		if in.journal.Intended().Contains(w) || in.callers.Waits(w) {
			draft.Cache()
		}
	})
}

// accept starts a write's life in the queue. From here on it cannot be refused.
func (in *intake) accept(w *queue.Write) {
	in.log(w, "stored")
	in.keyed = in.keyed.Without(w)
	for _, c := range in.callers.Of(w) {
		c.Stored(w.ID)
	}
	if in.queue.Contains(w) {
		in.queue.Move(w, queue.Queued)
		in.ageing.watch(w)
		in.linker.link(w)
	} else if w.State = queue.Queued; in.backlog.loaded {
		in.backlog.admit(w)
	}
	in.callers.Review(w)
}

// withdraw gives up the place of a write that will not be stored, and returns its callers.
func (in *intake) withdraw(a *arrival) []callers.Caller {
	w := a.write
	a.job.End()
	in.accounts.Release(w)
	in.backlog.unplace(w)
	in.keyed = in.keyed.Without(w)
	if in.queue.Contains(w) {
		in.queue.Remove(w)
		// If w repeated a write that has left, what its children need has a receipt.
		for _, child := range in.queue.Children(w.ID) {
			in.linker.link(child)
		}
	}
	return in.callers.Take(w)
}

func (in *intake) refuse(a *arrival, problem *protocol.Refusal) {
	in.log(a.write, "refused: "+problem.Message)
	for _, c := range in.withdraw(a) {
		c.Refuse(problem.Code, problem.Message, false)
	}
}
