package syncer

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
)

// commands carries out the pages' messages. Each handler either replies, or returns a refusal.
type commands struct{ *parts }

type handler func(host.Message) *protocol.Refusal

func (c commands) handle(m host.Message) {
	c.puller.SawPage()
	handle, needsBacklog := c.handlerOf(m.Type)
	run := func() {
		if problem := handle(m); problem != nil {
			protocol.ReplyError(m.Reply, problem)
		}
	}
	if needsBacklog {
		c.backlog.whenLoaded(run)
	} else {
		run()
	}
}

func (c commands) handlerOf(messageType string) (handle handler, needsBacklog bool) {
	switch messageType {
	case "SET_TOKEN":
		return c.setToken, false
	case "SET_SETTINGS":
		return c.setSettings, false
	case "ENQUEUE":
		return c.intake.enqueue, false
	case "WAKE":
		return c.wake, false
	case "FLUSH_QUEUE":
		return c.flush, false
	case "GET_OUTCOMES":
		return c.getOutcomes, false
	case "ACK_OUTCOMES":
		return c.ackOutcomes, false
	case "GET_QUEUED_REQUESTS":
		return c.list, true
	case "GET_REQUEST":
		return c.getRequest, true
	case "RETRY_REQUEST":
		return c.retry, true
	case "RETRY_ALL":
		return c.retryAll, true
	case "CONFIRM_REQUEST":
		return c.confirm, true
	case "DISCARD_REQUEST":
		return c.discard, true
	case "READ_COLLECTION":
		return c.readCollection, true
	case "GET_CONFLICT":
		return c.getConflict, true
	case "RESOLVE_CONFLICT":
		return c.resolveConflict, true
	case "GET_STATUS":
		return c.getStatus, true
	case "GET_STATS":
		return c.getStats, true
	}
	return func(host.Message) *protocol.Refusal { return protocol.BadMessage("type is unknown") }, false
}

func (c commands) setToken(m host.Message) *protocol.Refusal {
	var fields protocol.SetToken
	if problem := protocol.Parse(m, fields.Read); problem != nil {
		return problem
	}
	confirm := func() { c.journal.FlushFrees(protocol.Confirm(m.Reply)) }
	if fields.SignOut {
		c.handovers.afterSignOut(c.accounts.Owner(), confirm)
		c.accounts.SignOut()
	} else if err := c.accounts.SetToken(fields); err != nil {
		return protocol.BadMessage(err.Error())
	} else {
		confirm()
	}
	if fields.Repeat {
		c.redispatch.SignedInAgain(c.accounts.Owner())
	}
	return nil
}

func (c commands) setSettings(m host.Message) *protocol.Refusal {
	if err := c.gate.ChangeSettings(m.Fields); err != nil {
		return protocol.BadMessage(err.Error())
	}
	c.callers.Recheck()
	c.journal.Flush(protocol.Confirm(m.Reply))
	return nil
}

func (c commands) wake(m host.Message) *protocol.Refusal {
	var fields protocol.Wake
	if problem := protocol.Parse(m, fields.Read); problem != nil {
		return problem
	}
	if fields.Online {
		c.delays.Online()
	}
	protocol.ReplyOK(m.Reply)
	return nil
}

func (c commands) flush(m host.Message) *protocol.Refusal {
	c.delays.Flush()
	c.accounts.Flush()
	c.sender.retryAside()
	c.puller.Want()
	c.reporter.AwaitComplete(m.Reply)
	return nil
}

func (c commands) getStatus(m host.Message) *protocol.Refusal {
	m.Reply.Send(c.status.json(), "")
	return nil
}

func (c commands) getStats(m host.Message) *protocol.Refusal {
	protocol.ReplyStats(m.Reply, c.stats.Of(c.accounts.Owner()), c.writes().Bytes)
	return nil
}

func (c commands) getOutcomes(m host.Message) *protocol.Refusal {
	var fields protocol.GetOutcomes
	if problem := protocol.Parse(m, fields.Read); problem != nil {
		return problem
	}
	c.handovers.whenStored(func() { c.outcomes.Reply(m.Reply, c.accounts.Owner(), fields.Limit) })
	return nil
}

// ackOutcomes prunes the account that the outcome belongs to, which need not be the one now signed in.
func (c commands) ackOutcomes(m host.Message) *protocol.Refusal {
	var fields protocol.AckOutcomes
	if problem := protocol.Parse(m, fields.Read); problem != nil {
		return problem
	} else if !c.outcomes.WasGiven(fields.UpTo) {
		return protocol.BadMessage("upTo must be the seq of an outcome")
	}
	confirm := protocol.Confirm(m.Reply)
	c.outcomes.FindOwner(fields.UpTo, c.accounts.Owners(), func(owner int64, found bool, err error) {
		if err != nil {
			confirm(err)
			return
		} else if found {
			c.outcomes.Delete(owner, fields.UpTo)
			c.puller.Acknowledged(owner, fields.UpTo)
		}
		c.journal.FlushFrees(confirm)
	})
	return nil
}
