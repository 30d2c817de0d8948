package notes

import (
	"slices"
	"testing"
)

func TestEachFaultStrikesOnItsSideOfTheCommit(t *testing.T) {
	for _, tc := range []struct {
		faults string
		status int
		notes  string
	}{
		{`{"next":["drop-before"]}`, 0, `[]`},
		{`{"next":["drop-after"]}`, 0, onlyMilk},
		{`{"next":["500-before"]}`, 500, `[]`},
		{`{"next":["500-after"]}`, 500, onlyMilk},
		{`{"next":["503"]}`, 503, `[]`},
		{`{"failing":true}`, 500, `[]`},
		{`{"offline":true}`, 0, `[]`},
	} {
		t.Run(tc.faults, func(t *testing.T) {
			c := start(t)
			c.want(200, "PUT /demo/faults", tc.faults)
			c.want(tc.status, "POST /api/notes", milk, key)
			c.want(200, "PUT /demo/faults", `{}`)
			c.wantNotes(tc.notes)
			c.want(201, "POST /api/notes", milk, key)
			c.wantNotes(onlyMilk)
		})
	}
}

func TestASeedReplaysItsShareOfFaults(t *testing.T) {
	draw := func(seed uint64) (drawn []fault) {
		var in injector
		in.set(switches{Share: 0.2, Seed: seed})
		for range 1000 {
			drawn = append(drawn, in.draw())
		}
		if got := in.current(); got.Writes != 1000 || got.Spoiled < 150 || got.Spoiled > 250 {
			t.Errorf("seed %d spoiled %d of %d", seed, got.Spoiled, got.Writes)
		}
		return drawn
	}
	first := draw(1)
	if !slices.Equal(first, draw(1)) || slices.Equal(first, draw(2)) {
		t.Error("the faults do not follow the seed")
	}
}

func TestWrongSwitchesAreRefused(t *testing.T) {
	c := start(t)
	c.want(400, "PUT /demo/faults", `{"next":["fire"]}`)
	c.want(400, "PUT /demo/faults", `{"share":20}`)
	c.want(201, "POST /api/notes", milk)
}

func TestAPatchLeavesTheOtherSwitches(t *testing.T) {
	c := start(t)
	c.want(200, "PUT /demo/faults", `{"offline":true,"failing":true,"next":["503"]}`)
	got := decode[switches](t, c.want(200, "PATCH /demo/faults", `{"offline":false}`))
	if got.Offline || !got.Failing || got.Expired || len(got.Next) != 1 {
		t.Errorf("the switches are %+v", got)
	}
	c.want(200, "PATCH /demo/faults", `{"expired":true}`)
	c.want(401, "GET /api/notes", "")
}
