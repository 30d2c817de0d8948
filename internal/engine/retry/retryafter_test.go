package retry

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

func FuzzRetryAfter(f *testing.F) {
	for _, value := range []string{
		"", "0", "120", " 7 ", "1.5", "-1", "1e9", "NaN", "5, 5", "99999999999999999999", "soon",
		"Fri, 15 Jan 2027 08:02:00 GMT", "Friday, 15-Jan-27 08:02:00 GMT", "Fri Jan 15 08:02:00 2027",
	} {
		f.Add(value, "")
	}
	f.Add("", "1800000060")
	const now = 1_800_000_000_000
	f.Fuzz(func(t *testing.T, value, reset string) {
		if strings.Contains(value+reset, "\n") {
			return
		}
		got := retryAfter(queue.Headers("x-ratelimit-remaining:0\n").With("retry-after", value).With("x-ratelimit-reset", reset), now)
		want := got // what the standard does not define may mean anything within the limits
		if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
			want = int64(seconds) * 1000
		} else if date, err := http.ParseTime(value); err == nil && (strings.HasSuffix(value, " GMT") || !strings.Contains(value, ",")) {
			want = date.UnixMilli() - now
		}
		if want = min(max(want, 0), 24*3600*1000); got != want {
			t.Errorf("%q gives %d ms, want %d", value, got, want)
		}
	})
}
