package sim

import (
	"fmt"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/config"
)

const (
	appOrigin  = "https://app.test"
	filesURL   = "https://files.test/" // on no route
	loginURL   = appOrigin + "/login"
	changesURL = appOrigin + "/api/changes?after="
)

// A plan is the character of one run. Each kind of action and fault is left out of many runs and is
// heavy in others, which reaches more corners than an even mix would.
type plan struct {
	config  config.Config
	actions int
	deck    []func(*sim) // actions, the likelier ones more than once
	backlog int          // writes made offline before all else
	gapMs   int64        // between actions, at most

	methods                            []string
	lanes                              int
	enqueues, depends, repeats, larges float64 // shares of the writes
	longs, lookalikes, damages         float64 // likewise
	hasRefresh                         bool
	sharesQuota                        bool    // others may fill it
	secrets                            float64 // a share of the writes too
	echoesKeys, dropsHEAD              bool    // the server does, even once the run has healed
	hangsOffline                       bool    // a request gets silence in place of an error
	wholeBodies                        bool    // each chunk of a body reads back as all of it

	diskMs, bodyMs, networkMs int64 // at most
	faults
}

// faults are chances. All are zero once the run has healed.
type faults struct {
	kills, bootKills, badCommits, badReads, badBodies, badAnswers, badHooks, goneCallers, slowAnswers float64
}

var everyMethod = []string{"POST", "POST", "POST", "PUT", "PUT", "PATCH", "PATCH", "DELETE"}

func (s *sim) drawPlan() {
	often := func(p float64) float64 { return pick(s.dice, 0, p/4, p) }
	s.plan = plan{
		actions: 5 + s.IntN(60), gapMs: pick[int64](s.dice, 3, 30, 300, 2000),
		methods: pick(s.dice, everyMethod, everyMethod, []string{"POST", "POST", "PUT"}, []string{"POST", "PATCH", "PATCH", "PATCH", "PATCH"},
			[]string{"PUT", "PUT", "PUT", "PATCH", "DELETE"}),
		lanes: pick(s.dice, 1, 1, 2, 4), hasRefresh: s.chance(0.6),
		enqueues: often(0.6), depends: often(0.7), repeats: often(0.2),
		diskMs: pick[int64](s.dice, 1, 5, 40), bodyMs: pick[int64](s.dice, 0, 10, 150), networkMs: pick[int64](s.dice, 1, 20, 300),
		faults: faults{
			kills: often(0.04), bootKills: often(0.06), badCommits: often(0.15), badReads: often(0.15), badBodies: often(0.05),
			badAnswers: pick(s.dice, 0, 0.1, 0.3, 0.6), badHooks: often(0.3), goneCallers: often(0.3),
			slowAnswers: pick(s.dice, 0, 0, 0, 0.1),
		},
	}
	if s.chance(0.15) {
		s.backlog = 33 + s.IntN(10)
	}
	if s.chance(0.02) {
		s.larges, s.wholeBodies = 0.1, s.chance(0.5)
	}
	s.longs, s.lookalikes, s.damages, s.sharesQuota = often(0.3), often(0.2), often(0.2), s.chance(0.4)
	s.secrets, s.echoesKeys, s.dropsHEAD, s.hangsOffline = often(0.15), s.chance(0.3), s.chance(0.1), s.chance(0.15)
	for range pick(s.dice, 8, 24) {
		s.deck = append(s.deck, (*sim).newWrite)
	}
	for _, action := range otherActions {
		for range pick(s.dice, 0, 0, 1, 3) {
			s.deck = append(s.deck, action)
		}
	}
	text := s.drawConfig()
	s.trace("config %s", text)
	var err error
	s.config, err = config.Parse(text)
	s.require(err == nil, Progress, "the config is refused: %v", err)
}

// drawConfig writes the config as the glue would.
func (s *sim) drawConfig() string {
	maybe := func(p float64, choices ...string) string {
		if s.chance(p) {
			return "," + pick(s.dice, choices...)
		}
		return ""
	}
	lane := maybe(0.2, `"lane":true`)
	if s.lanes > 1 {
		lane = `,"lane":true`
	}
	const namesKey = `"idempotencyHeader":"Idempotency-Key"`
	bearer := func() string { return maybe(0.5, `"auth":"bearer"`) }
	route := func(prefix, more string) string {
		return fmt.Sprintf(`{"prefix":%q,"sameOrigin":%t`, prefix, strings.HasPrefix(prefix, appOrigin)) + more + lane + maybe(0.5, `"timeoutMs":2000`) +
			maybe(0.4, `"respondWithinMs":0`, `"respondWithinMs":50`) + maybe(0.1, `"minIntervalMs":40`) +
			maybe(0.1, `"maxAgeMs":500`, `"maxAgeMs":20000`) + maybe(0.2, `"priority":1`) + maybe(0.3, `"classify":true`) + maybe(0.15, `"queuedResponse":true`) + "}"
	}
	grouping := func() string {
		return maybe(0.5, `"coalesce":true`) + maybe(0.3, `"chain":"etag"`, `"chain":{"from":"/rev","to":"/rev"}`)
	}
	routes := []string{route(appOrigin+"/api/", grouping()+bearer()+maybe(0.3, namesKey))}
	if s.chance(0.3) {
		routes = append(routes, route("https://other.test/v1/", grouping()+bearer()+maybe(0.5, namesKey)))
	}
	if s.chance(0.2) {
		routes = append(routes, route(appOrigin+"/forms/", grouping()+`,"auth":"cookie","loginUrl":"`+loginURL+`"`))
	}
	if s.chance(0.25) {
		chunk := `"chunkBytes":40`
		if s.longs > 0 {
			chunk = `"chunkBytes":10000`
		}
		if s.larges > 0 {
			chunk = pick(s.dice, "", `"chunkBytes":3000000`)
		}
		routes = append(routes, route(appOrigin+"/photos/", bearer()+`,"upload":{`+chunk+`}`))
	}
	return fmt.Sprintf(`{"routes":[%s],"concurrency":%d,"retry":{"maxRetries":%d,"baseDelayMs":%d,"maxDelayMs":5000}`,
		strings.Join(routes, ","), pick(s.dice, 1, 2, 6), pick(s.dice, 0, 1, 5), pick(s.dice, 20, 1000)) +
		maybe(0.15, `"currentAccount":true`) + maybe(0.25, `"pull":{"intervalMs":3000}`) + maybe(0.1, `"debug":true`) + "}"
}
