package retry

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"
)

func TestHTTPDateReadsWhatTimeFormats(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		at := time.UnixMilli(random.Int64N(3e12)).UTC()
		zone := time.FixedZone("", (random.IntN(100)-50)*15*60)
		for text, want := range map[string]time.Time{
			at.Format(http.TimeFormat):                  at.Truncate(time.Second),
			at.Format("Monday, 02-Jan-06 15:04:05 GMT"): at.Truncate(time.Second),
			at.Format(time.ANSIC):                       at.Truncate(time.Second),
			at.Format(time.RFC3339):                     at.Truncate(time.Second),
			at.In(zone).Format(time.RFC3339Nano):        at,
		} {
			if got, ok := httpDate(text); !ok || got != want.UnixMilli() {
				t.Fatalf("%q is %d, %v, want %d", text, got, ok, want.UnixMilli())
			}
		}
	}
}

func TestHTTPDateRefuses(t *testing.T) {
	for _, text := range []string{
		"", "120", "1, 2, 3, 4, 5", "Fri, 15 Jan 2027 08:02:00 PST", "Fri, 30 Feb 2027 08:02:00 GMT",
		"Fri, 15 Jan 2027 24:02:00 GMT", "Fri, 15 Jan 2027 08:02 GMT", "Fri, 15 Jam 2027 08:02:00 GMT", "Fri Jan 15 08:02:00 soon",
		"2027-13-15T08:02:00Z", "2027-00-15T08:02:00Z", "2027-01-15T08:02:00.000", "2027-01-15T08:02:00 01:00", "2027-01-15T08:02+01:00",
	} {
		if got, ok := httpDate(text); ok {
			t.Errorf("%q is read as %d", text, got)
		}
	}
}
