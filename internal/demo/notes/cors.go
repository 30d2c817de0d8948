package notes

import (
	"net/http"
	"net/netip"
	"net/url"
)

const (
	allowedMethods = "GET, HEAD, POST, PUT, PATCH, DELETE"
	allowedHeaders = "Authorization, Content-Type, Idempotency-Key, If-Match, " +
		"Tus-Resumable, Upload-Length, Upload-Metadata, Upload-Offset"
	exposedHeaders = "ETag, Idempotency-Key, Location, Retry-After, Upload-Length, Upload-Offset"
)

// IsLoopback says whether a host name or address is this machine's own.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// allowLoopbackOrigins opens the API to pages on this machine and closes it to the rest of the web.
// It wraps everything else: without these headers a 401 or a 503 looks like a network error.
func allowLoopbackOrigins(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Add("Vary", "Origin")
		origin := r.Header.Get("Origin")
		if origin == "" {
			next.ServeHTTP(w, r)
			return
		}
		if page, err := url.Parse(origin); err != nil || !IsLoopback(page.Hostname()) {
			refusal(http.StatusForbidden, "only pages on this machine may call the demo's server").send(w)
			return
		}
		header.Set("Access-Control-Allow-Origin", origin)
		header.Set("Access-Control-Expose-Headers", exposedHeaders)
		if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
			next.ServeHTTP(w, r)
			return
		}
		header.Set("Access-Control-Allow-Methods", allowedMethods)
		header.Set("Access-Control-Allow-Headers", allowedHeaders)
		header.Set("Access-Control-Max-Age", "7200")
		w.WriteHeader(http.StatusNoContent)
	})
}
