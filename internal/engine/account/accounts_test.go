package account_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/account"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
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

func TestASessionOfFormat1KeepsWorking(t *testing.T) {
	r := fake.NewRig(new(fake.Disk), "{}")
	r.Do(func() {
		r.Journal.SaveNote("session", `{"owner":2,"lastOwner":2,"explicit":true,"authorization":"Bearer old-token","headers":"x-csrf:1\n",`+
			`"accounts":[{"name":"","owner":1},{"name":"ann","owner":2}]}`)
	})
	w, route := &queue.Write{Owner: 2}, new(config.Route)
	for _, worker := range []string{"first", "second"} {
		r = fake.NewRig(r.Disk, "{}")
		r.Open()
		got, _ := r.Accounts.Sign(w, route, "")
		if r.Accounts.StateOf(w, route) != account.Usable || got.Get("authorization") != "Bearer old-token" || got.Get("x-csrf") != "1" || r.Accounts.NameJSON() != `"ann"` {
			t.Errorf("the %s worker signs for %s with %q", worker, r.Accounts.NameJSON(), got)
		}
	}
	if r.Do(r.Accounts.SignOut); strings.Contains(fmt.Sprint(r.Disk.Rows(queue.Notes)), "old-token") {
		t.Error("the token outlasts a sign-out")
	}
}

func TestRefreshesThatFreeNothingBackOff(t *testing.T) {
	r := fake.NewRig(new(fake.Disk), "{}")
	r.SignIn("ann")
	asked := 0
	r.Hook = func(host.Hook, string) (string, error) {
		asked++
		return fmt.Sprintf(`"token-%d"`, asked), nil
	}
	r.EndStep = r.Accounts.Refresh
	for range 100 {
		r.Pass(100)
	}
	if asked != 4 { // at once, and then after one, two and four seconds
		t.Errorf("the app is asked %d times in ten seconds", asked)
	}
}
