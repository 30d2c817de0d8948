package retry

import (
	"strconv"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const maxRetryAfterMs = 24 * 60 * 60 * 1000

// retryAfter is how long the server asks to be left alone, or 0. A moment is measured against the
// server's own clock where that can be read, because the device's may be wrong.
func retryAfter(headers queue.Headers, now int64) int64 {
	value := strings.TrimSpace(headers.Get("retry-after"))
	limited := value == "" && headers.Get("x-ratelimit-remaining") == "0"
	if value == "" && !limited {
		return 0
	}
	if date, ok := httpDate(headers.Get("date")); ok {
		now = date
	}
	ms := 0.0
	if limited {
		// Servers give a number of seconds, or a moment in seconds or in milliseconds since the epoch.
		if ms = seconds(headers.Get("x-ratelimit-reset")); ms > 1e15 {
			ms = ms/1000 - float64(now)
		} else if ms > 1e12 {
			ms -= float64(now)
		}
	} else if date, ok := httpDate(value); ok {
		ms = float64(date - now)
	} else {
		first, _, _ := strings.Cut(value, ",") // a proxy may have added its own
		ms = seconds(first)
	}
	return int64(min(max(ms, 0), maxRetryAfterMs))
}

// seconds reads a number of seconds, as milliseconds.
func seconds(text string) float64 {
	if text = strings.TrimSpace(text); strings.Trim(text, "0123456789.") != "" {
		return 0
	}
	n, _ := strconv.ParseFloat(text, 64)
	return n * 1000
}
