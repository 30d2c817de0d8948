package account_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
	"github.com/wasm-outbox/wasm-outbox/internal/testworld/fake"
)

func TestSigningOutErasesTheTokenAndKeepsTheAccount(t *testing.T) {
	r := fake.NewRig(new(fake.Disk), "{}")
	r.SignIn("ann")
	ann := r.Accounts.Owner()
	r = fake.NewRig(r.Disk, "{}")
	r.Open()
	if got, _ := r.Accounts.Sign(&queue.Write{Owner: ann}, new(config.Route), ""); got.Get("authorization") != "Bearer token-of-ann" {
		t.Errorf("the next worker signs with %q", got)
	}
	r.Do(r.Accounts.SignOut)
	if notes := fmt.Sprint(r.Disk.Rows(queue.Notes)); r.Accounts.Owner() != queue.Nobody || strings.Contains(notes, "token-of-ann") {
		t.Errorf("account %d is signed in, and the disk holds %s", r.Accounts.Owner(), notes)
	}
	for _, name := range []string{"bob", "ann"} {
		if r.SignIn(name); (r.Accounts.Owner() == ann) != (name == "ann") {
			t.Errorf("%s is account %d", name, r.Accounts.Owner())
		}
	}
}

func TestWritesMadeWhileSignedOutGoOnlyToTheSameAccount(t *testing.T) {
	for name, fail := range map[string]bool{"ann": false, "bob": true} {
		r := fake.NewRig(new(fake.Disk), "{}")
		r.SignIn("ann")
		r.Do(r.Accounts.SignOut)
		seq := r.Journal.NextSeq()
		r.SignIn(name)
		r = fake.NewRig(r.Disk, "{}")
		r.Open()
		want := account.Handover{From: queue.Nobody, To: r.Accounts.Owner(), Through: seq, Fail: fail}
		if got := r.Accounts.NextHandover(); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
		if r.Accounts.FinishHandover(); r.Accounts.HandoverPending() {
			t.Errorf("%s: a handover is still pending", name)
		}
	}
}
