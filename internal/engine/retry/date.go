package retry

import (
	"strconv"
	"strings"
	"time"
)

// httpDate reads the three forms of a date in HTTP, and RFC 3339, which some servers send. It does without time.Parse,
// which would add a hundredth to the module.
func httpDate(text string) (ms int64, ok bool) {
	if len(text) > len("2006-01-02T15:04:05") && text[4] == '-' && text[7] == '-' && text[10] == 'T' {
		return rfc3339(text)
	}
	var year, month, day, clock string
	switch f := strings.Fields(strings.ReplaceAll(text, "-", " ")); {
	case len(f) == 6 && f[5] == "GMT": // Mon, 02 Jan 2006 15:04:05 GMT, or Monday, 02-Jan-06 15:04:05 GMT
		day, month, year, clock = f[1], f[2], f[3], f[4]
	case len(f) == 5: // Mon Jan  2 15:04:05 2006
		month, day, clock, year = f[1], f[2], f[3], f[4]
	}
	if len(year) == 2 && year >= "69" {
		year = "19" + year
	} else if len(year) == 2 {
		year = "20" + year
	}
	for m := time.January; m <= time.December; m++ {
		if strings.EqualFold(month, m.String()[:3]) {
			return moment(year, int(m), day, clock)
		}
	}
	return 0, false
}

func rfc3339(text string) (ms int64, ok bool) {
	local, inUTC := strings.CutSuffix(text, "Z")
	offset := int64(0)
	if !inUTC {
		zone := text[len(text)-len("+01:00"):]
		local = text[:len(text)-len(zone)]
		if offset, ok = timeOfDay(zone[1:] + ":00"); !ok || zone[0] != '+' && zone[0] != '-' {
			return 0, false
		} else if zone[0] == '-' {
			offset = -offset
		}
	}
	ms, ok = moment(text[:4], upTo(12, text[5:7]), text[8:10], local[11:])
	return ms - offset, ok
}

func moment(year string, month int, day, clock string) (ms int64, ok bool) {
	y, d := upTo(9999, year), upTo(31, day)
	date := time.Date(y, time.Month(month), d, 0, 0, 0, 0, time.UTC)
	ms, ok = timeOfDay(clock)
	return date.UnixMilli() + ms, ok && y >= 0 && month > 0 && date.Day() == d
}

// timeOfDay reads 15:04:05, which may end in a fraction of a second.
func timeOfDay(text string) (ms int64, ok bool) {
	text, fraction, _ := strings.Cut(strings.ReplaceAll(text, ",", "."), ".")
	hour, text, _ := strings.Cut(text, ":")
	minute, second, _ := strings.Cut(text, ":")
	h, m, s, milli := upTo(23, hour), upTo(59, minute), upTo(59, second), upTo(999, (fraction + "000")[:3])
	return int64(((h*60+m)*60+s)*1000 + milli), min(h, m, s, milli) >= 0
}

// upTo reads a whole number, or gives -1.
func upTo(most int, text string) int {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > most {
		return -1
	}
	return n
}
