package inspect_test

import (
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/inspect"
)

func TestPathsThatSignInAndOut(t *testing.T) {
	for path, want := range map[string][2]bool{
		"/users/auth-with-password": {true, false}, "/accounts:signInWithPassword": {true, false}, "/wp-login.php": {true, false},
		"/users/sign_out": {false, true}, "/logoutall": {false, true},
		"/catalog/outlets": {}, "/blog/index": {}, "/auth-refresh?next=/login": {},
	} {
		if url := "https://login.test" + path; [2]bool{inspect.SignsIn(url), inspect.SignsOut(url)} != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}
