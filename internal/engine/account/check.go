package account

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/retry"
)

// PassSize is how many requests may go out on one answer from currentAccount.
const PassSize = 50

// accountCheck is the state of asking the app whose cookie the browser holds.
type accountCheck struct {
	running  bool
	goodFor  int // how many more requests the last answer covers
	failures int64
}

// Verified reports whether one more request may go out. If the app has to be asked first, it begins that.
func (a *Accounts) Verified() bool {
	c := &a.check
	switch {
	case !a.config.ChecksAccount:
		return true
	case c.goodFor > 0:
		c.goodFor--
		return true
	case !c.running:
		a.askCurrentAccount()
	}
	return false
}

// EndPass says that nothing more is being sent, so the next request needs a fresh answer.
func (a *Accounts) EndPass() { a.check.goodFor = 0 }

func (a *Accounts) askCurrentAccount() {
	c, given := &a.check, a.given
	c.running = true
	a.loop.Ask(host.CurrentAccount, "null", a.config.HookTimeoutMs(), func(result string, err error) {
		c.running = false
		switch {
		case given != a.given:
			return
		case err != nil:
			a.events.Problem(err.Error())
		case jsontext.Parse([]byte(result)).Text() == a.session.current().name:
			c.goodFor, c.failures = PassSize, 0
			return
		default:
			a.events.Problem("currentAccount() names another account than SET_TOKEN did, so the writes are held.")
		}
		c.failures++
		a.delays.BackOff(retry.AccountCheck, c.failures, err != nil)
	})
}
