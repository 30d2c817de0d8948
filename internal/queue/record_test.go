package queue

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"
	"unicode/utf8"
)

// fullRecord has every member, under the names that have been released.
const fullRecord = `{"seq":3,"id":"` + tempID + `","owner":2,"state":"conflict","method":"PATCH","url":"https://app.test/é","headers":"a:\"b\"\n",` +
	`"options":{"redirect":"follow"},"lane":"l","priority":-1.5,"created":5,"page":"p","print":6,"body":3,"size":90,"key":"k","retries":1,"setback":2,` +
	`"kind":"note","meta":[1,{"a":null}],"appKey":true,"ownId":true,"tried":true,"maybeApplied":true,"parents":[{"id":"` + tempID + `"}],` +
	`"mentions":[{"id":"` + tempID + `","at":50,"in":1}],"more":{"reason":"conflict","error":"e","requeued":7,"edits":[{"at":1,"len":38,"text":"7"}],` +
	`"into":"` + tempID + `","serverId":"s","finished":8,"uploadUrl":"u","uploaded":9,"slowness":1,"restarts":1,"version":"v","outdated":["a","b"]}}`

func TestRecordKeepsEveryMember(t *testing.T) {
	if w, err := ParseRecord(fullRecord); err != nil {
		t.Fatal(err)
	} else if got := w.Record(); got != fullRecord {
		t.Errorf("it comes back as %s", got)
	}
}

// A record is refused, or else it is safe to send and is stored again as it was read.
func FuzzRecord(f *testing.F) {
	f.Add(fullRecord)
	f.Add(fullRecord[:200])
	f.Add(`{"seq":1,"id":"` + tempID + `","method":"PUT","url":"https://app.test/","size":9,"more":{"edits":[{"at":5,"len":9223372036854775807}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		w, err := ParseRecord(text)
		if err != nil {
			return
		}
		from := int64(0)
		for _, edit := range w.Details().Edits {
			if edit.At < from || edit.At > w.BodySize || edit.Len > w.BodySize-edit.At {
				t.Fatalf("the edit %v is outside the body", edit)
			}
			from = edit.At + edit.Len
		}
		record := w.Record()
		if again, err := ParseRecord(record); err != nil || again.Record() != record {
			t.Errorf("%s is stored again as %s (%v)", text, record, err)
		}
	})
}

func FuzzMergePatches(f *testing.F) {
	f.Add(`{"a":1.50,"b":"x"}`, ` { "b" : null, "\u0061" : true } `)
	f.Add(`{"a":{}}`, `{}`)
	f.Add(`[]`, `{"":""}`)
	f.Add(`{"a":1}`, `{"a":`)
	f.Add(`{"a":1}`, `{"b":2}`+"\n"+`{"b":3}`)
	f.Fuzz(func(t *testing.T, older, newer string) {
		merged, ok := MergePatches([]byte(older), []byte(newer), false)
		if !ok || !utf8.ValidString(older) || !utf8.ValidString(newer) {
			return
		}
		var want, got map[string]json.RawMessage
		for _, patch := range []string{older, newer} {
			if json.Unmarshal([]byte(strings.TrimPrefix(patch, "\ufeff")), &want) != nil {
				t.Fatalf("%q is merged, and is no JSON object", patch)
			}
		}
		if err := json.Unmarshal([]byte(merged), &got); err != nil || !maps.EqualFunc(got, want, func(a, b json.RawMessage) bool { return string(a) == string(b) }) {
			t.Errorf("%s and %s merge to %s", older, newer, merged)
		}
	})
}
