package notes

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
)

// A fault is one way to spoil a write. "After" means after the commit: the effect stands, and the
// client does not hear of it.
type fault string

const (
	dropBefore  fault = "drop-before"
	dropAfter   fault = "drop-after"
	errorBefore fault = "500-before"
	errorAfter  fault = "500-after"
	unavailable fault = "503"
	// none lets a write through, on the way to a later one.
	none fault = "none"
)

var allFaults = []fault{dropBefore, dropAfter, errorBefore, errorAfter, unavailable}

// switches are the body of /demo/faults. A PUT replaces them all, and a PATCH sets only those that it names.
type switches struct {
	// Offline drops every connection to the API.
	Offline bool `json:"offline"`
	// Failing answers every write with 500.
	Failing bool `json:"failing"`
	// Expired ends every token, and refuses new ones for as long as it is on.
	Expired bool `json:"expired"`
	// Next is what the next writes meet, one each.
	Next []fault `json:"next"`
	// Share of the writes, from 0 to 1, meet a fault drawn from Seed.
	Share float64 `json:"share"`
	Seed  uint64  `json:"seed"`
	// Writes and Spoiled count attempts since the last PUT.
	Writes  int `json:"writes"`
	Spoiled int `json:"spoiled"`
}

// flips are the body of a PATCH.
type flips struct{ Offline, Failing, Expired *bool }

func (s switches) check() error {
	for _, f := range s.Next {
		if f != none && !slices.Contains(allFaults, f) {
			return refusal(http.StatusBadRequest, "%q is not %q or one of %q", f, none, allFaults)
		}
	}
	if s.Share < 0 || s.Share > 1 {
		return refusal(http.StatusBadRequest, "share must be from 0 to 1")
	}
	return nil
}

type injector struct {
	mu       sync.Mutex
	switches switches
	random   *rand.Rand
}

func (in *injector) current() switches {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.switches
}

func (in *injector) set(to switches) {
	in.mu.Lock()
	defer in.mu.Unlock()
	to.Writes, to.Spoiled = 0, 0
	in.switches, in.random = to, rand.New(rand.NewPCG(to.Seed, 0))
}

// flip sets the switches that are given. The others, and the counts, stay as they are.
func (in *injector) flip(to flips) {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := &in.switches
	s.Offline = *cmp.Or(to.Offline, &s.Offline)
	s.Failing = *cmp.Or(to.Failing, &s.Failing)
	s.Expired = *cmp.Or(to.Expired, &s.Expired)
}

// draw gives the next write's fault.
func (in *injector) draw() fault {
	in.mu.Lock()
	defer in.mu.Unlock()
	s := &in.switches
	s.Writes++
	drawn := none
	switch {
	case len(s.Next) > 0:
		drawn, s.Next = s.Next[0], s.Next[1:]
	case s.Failing:
		drawn = errorBefore
	case s.Share > 0 && in.random.Float64() < s.Share:
		drawn = allFaults[in.random.IntN(len(allFaults))]
	}
	if drawn != none {
		s.Spoiled++
	}
	return drawn
}

func (in *injector) dropWhileOffline(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if in.current().Offline {
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
}

func (in *injector) spoilWrites(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		drawn := none
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			drawn = in.draw()
		}
		if drawn == dropAfter || drawn == errorAfter {
			next.ServeHTTP(unheard{}, r)
		}
		switch drawn {
		case dropBefore, dropAfter:
			panic(http.ErrAbortHandler)
		case errorBefore, errorAfter:
			refusal(http.StatusInternalServerError, "the server is failing on purpose").send(w)
		case unavailable:
			refusal(http.StatusServiceUnavailable, "the server is unavailable on purpose").send(w)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// unheard is a response that goes nowhere.
type unheard struct{}

func (unheard) Header() http.Header         { return http.Header{} }
func (unheard) Write(p []byte) (int, error) { return len(p), nil }
func (unheard) WriteHeader(int)             {}

func (s *Server) showFaults(w http.ResponseWriter, _ *http.Request) {
	jsonAnswer(http.StatusOK, s.faults.current()).send(w)
}

func (s *Server) setFaults(w http.ResponseWriter, r *http.Request) {
	var to switches
	err := readJSON(w, r, &to)
	if err == nil {
		err = to.check()
	}
	if err == nil {
		s.faults.set(to)
		if to.Expired {
			err = s.expireTokens()
		}
	}
	respond(w, jsonAnswer(http.StatusOK, s.faults.current()), err)
}

func (s *Server) flipFaults(w http.ResponseWriter, r *http.Request) {
	var to flips
	err := readJSON(w, r, &to)
	if err == nil {
		s.faults.flip(to)
		if to.Expired != nil && *to.Expired {
			err = s.expireTokens()
		}
	}
	respond(w, jsonAnswer(http.StatusOK, s.faults.current()), err)
}
