package retry

import (
	"cmp"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A server is what has been learnt of one route. It is kept in the checkpoint.
type server struct {
	prefix       string
	delivered    bool // so its CORS rules let writes through
	echoesKeys   bool
	answersProbe bool

	allowsCookies bool // not stored
	probing       bool
	nextProbe     []func(Probe) // those who asked while one was under way
}

func (s *server) bind(f *jsontext.Form) {
	f.Str("prefix", &s.prefix)
	f.Bool("delivered", &s.delivered)
	f.Bool("echoesKeys", &s.echoesKeys)
	f.Bool("answersProbe", &s.answersProbe)
}

func (p *Prober) bindServers(f *jsontext.Form) {
	jsontext.Objects(f, "servers", &p.servers, func(s **server, f *jsontext.Form) {
		*s = cmp.Or(*s, new(server))
		(*s).bind(f)
	})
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

// SawEcho notes whether an answer repeats the write's idempotency key, as a server does that honours keys.
func (p *Prober) SawEcho(w *queue.Write, route *config.Route, answer *host.Answer) {
	if echo := answer.Headers.Get(route.KeyHeader); echo != "" && strings.Trim(echo, `"`) == strings.Trim(w.IdempotencyKey(), `"`) {
		p.server(route.Prefix).echoesKeys = true
	}
}

// HonoursKey reports whether the server is known to apply a write only once, however often it comes.
func (p *Prober) HonoursKey(w *queue.Write, route *config.Route) bool {
	return route.NamesKey || w.AppKey || route.KeyHeader != "" && p.server(route.Prefix).echoesKeys ||
		w.Headers.Get("idempotency-key") != "" || w.Headers.Get("x-idempotency-key") != ""
}

// SafeToRepeat reports whether a second attempt is known to do no harm. A repeated upload resumes, and a
// create under the app's own id first reads the record.
func (p *Prober) SafeToRepeat(w *queue.Write, route *config.Route) bool {
	return w.Method == "PUT" || w.Method == "DELETE" || route.Uploads(w) || w.IsMergePatch() || w.CreatesByClientID() || w.Repeatable || p.HonoursKey(w, route)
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
	p.head(route, ","+withCookies, func(answer *host.Answer) {
		if s.allowsCookies = answer.Failure == ""; s.allowsCookies {
			p.OptionsFor(w, route, done)
		} else {
			done("")
		}
	})
}
