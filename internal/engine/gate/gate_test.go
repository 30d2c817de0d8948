package gate_test

import (
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/gate"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func TestWhatAWriteWaitsFor(t *testing.T) {
	w := new(queue.Write)
	route := &config.Route{Prefix: "https://api.test/", MinIntervalMs: 500}
	for name, c := range map[string]struct {
		cause              func(*fake.Rig)
		stands             bool
		reason, waitingFor string
	}{
		"nothing":         {func(*fake.Rig) {}, false, "", ""},
		"paused":          {func(r *fake.Rig) { _ = r.Gate.ChangeSettings(`{"paused":true}`) }, true, protocol.Offline, protocol.ForResume},
		"signed out":      {func(r *fake.Rig) { r.Accounts.SignOut() }, true, protocol.NoToken, protocol.ForToken},
		"token refused":   {func(r *fake.Rig) { _, c := r.Accounts.Sign(w, route, ""); r.Accounts.Refuse(w, c) }, true, protocol.AuthFailed, protocol.ForToken},
		"network error":   {func(r *fake.Rig) { w.SetProblem(protocol.NetworkError, ""); r.Delays.Start(retry.Write(w), 500, true) }, true, protocol.Offline, protocol.ForNetwork},
		"server error":    {func(r *fake.Rig) { r.Delays.Start(retry.Write(w), 500, false) }, true, protocol.ServerError, protocol.ForServer},
		"Retry-After":     {func(r *fake.Rig) { r.Delays.Start(retry.Origin(route.Prefix, w.Owner), 500, false) }, true, protocol.ServerError, protocol.ForServer},
		"another origin":  {func(r *fake.Rig) { r.Delays.Start(retry.Origin("https://other.test/", w.Owner), 500, false) }, false, "", ""},
		"another account": {func(r *fake.Rig) { r.Delays.Start(retry.Origin(route.Prefix, w.Owner+1), 500, false) }, false, "", ""},
		"pacing":          {func(r *fake.Rig) { r.Delays.Pace(route) }, true, "", ""},
	} {
		r := fake.NewRig(new(fake.Disk), "{}")
		r.SignIn("ann")
		*w = queue.Write{Seq: 1, Failures: 1, Owner: r.Accounts.Owner()}
		r.Do(func() { c.cause(r) })
		next := fake.NewRig(r.Disk, "{}")
		next.Clock.Steady = r.Clock.Steady
		next.Open()
		for worker, g := range map[string]*gate.Gate{"this worker": r.Gate, "the next": next.Gate} {
			if o := g.ForWrite(w, route); o.Stands != c.stands || o.Reason != c.reason || o.WaitingFor != c.waitingFor {
				t.Errorf("%s, in %s: %+v", name, worker, o)
			}
		}
	}
}
