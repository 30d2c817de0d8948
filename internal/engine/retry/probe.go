package retry

import (
	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/journal"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/loop"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

const (
	probeTimeoutMs = 10_000
	// gatewayAttempts is how many attempts are put down to an outage while the probe's answer is unreadable.
	gatewayAttempts = 60

	likelyCauses = " The server does answer other requests, so the likely causes are CORS (do its rules allow this method and these headers?) or the body's size."
)

// The Prober asks a server whether it answers anything at all, with a HEAD of the route's prefix.
type Prober struct {
	loop    *loop.Loop
	delays  *Delays
	servers []*server
}

// A server is what has been learnt of one route.
type server struct {
	prefix        string
	delivered     bool // so its CORS rules let writes through
	allowsCookies bool // not stored
}

func NewProber(l *loop.Loop, j *journal.Journal, delays *Delays) *Prober {
	p := &Prober{loop: l, delays: delays}
	j.AddToCheckpoint(func(f *jsontext.Form) {
		jsontext.Objects(f, "servers", &p.servers, func(s **server, f *jsontext.Form) {
			if *s == nil {
				*s = new(server)
			}
			f.Str("prefix", &(*s).prefix)
			f.Bool("delivered", &(*s).delivered)
		})
	})
	return p
}

func (p *Prober) server(prefix string) *server {
	for _, s := range p.servers {
		if s.prefix == prefix {
			return s
		}
	}
	p.servers = append(p.servers, &server{prefix: prefix})
	return p.servers[len(p.servers)-1]
}

// SawDelivery notes that a write has got through on the route with this prefix.
func (p *Prober) SawDelivery(prefix string) { p.server(prefix).delivered = true }

// A Diagnosis is why an attempt got no answer. The zero Diagnosis is an outage.
type Diagnosis struct {
	OwnFault bool   // the server answers other requests, so the write spends a retry
	SignIn   bool   // the server redirects to a sign-in page on another origin
	Problem  string // to add to the write's error
}

// Diagnose is for an attempt that got no answer, after that many failures. Being offline, a CORS refusal and
// a cut connection all look the same to a script, but only the first should stall a lane without end.
func (p *Prober) Diagnose(route *config.Route, failures int64, done func(Diagnosis)) {
	// A redirect to a sign-in page on another origin is a network error unless it is left unfollowed.
	options := ""
	if route.LoginURL != "" && queue.Origin(route.LoginURL) != route.Origin() {
		options = `,"redirect":"manual"`
	}
	p.send(route, options, func(answer *host.Answer) {
		switch {
		case answer.Failure == "" && answer.Status == 0:
			done(Diagnosis{SignIn: true, Problem: " The server redirects to the sign-in page."})
		case answer.Failure == "" && Judge(route, answer, p.loop.Now()).Outcome != host.Wait:
			done(Diagnosis{OwnFault: true, Problem: likelyCauses})
		case answer.Failure != host.NetworkFailure || route.SameOrigin:
			done(Diagnosis{})
		default:
			p.send(route, `,"mode":"no-cors"`, func(answer *host.Answer) {
				if answer.Failure != "" {
					done(Diagnosis{})
					return
				}
				// A gateway's error page has no CORS headers either. Where CORS has worked before, that is likelier.
				done(Diagnosis{OwnFault: failures > gatewayAttempts || !p.server(route.Prefix).delivered, Problem: likelyCauses})
			})
		}
	})
}

func (p *Prober) send(route *config.Route, moreOptions string, done func(*host.Answer)) {
	if p.delays.Running(Origin(route.Prefix)) {
		done(&host.Answer{Failure: host.Timeout})
		return
	}
	options := `{"cache":"no-store"` + moreOptions + "}"
	p.loop.Send(host.Request{Method: "HEAD", URL: route.Prefix, Options: options, TimeoutMs: min(route.TimeoutMs, probeTimeoutMs)}, done)
}

// OptionsFor gives the fetch options to send a write with. For an ENQUEUE that states no credentials, it finds
// out whether a cookie route on another origin allows them. If CORS does not, the server would apply a request
// that has them, and the browser would hide the answer.
func (p *Prober) OptionsFor(w *queue.Write, route *config.Route, done func(options string)) {
	if w.Options != "" || !route.Cookie || route.SameOrigin {
		done(w.Options)
		return
	}
	const withCookies = `"credentials":"include"`
	s := p.server(route.Prefix)
	if s.allowsCookies {
		done("{" + withCookies + "}")
		return
	}
	p.send(route, ","+withCookies, func(answer *host.Answer) {
		if s.allowsCookies = answer.Failure == ""; s.allowsCookies {
			p.OptionsFor(w, route, done)
		} else {
			done("")
		}
	})
}
