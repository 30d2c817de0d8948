package collection_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/collection"
)

type record = map[string]any

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

// mergePatch is the algorithm of RFC 7396.
func mergePatch(target, patch any) any {
	members, isObject := patch.(record)
	if !isObject {
		return patch
	}
	out := record{}
	if old, ok := target.(record); ok {
		maps.Copy(out, old)
	}
	for name, value := range members {
		if out[name] = mergePatch(out[name], value); value == nil {
			delete(out, name)
		}
	}
	return out
}

type generator struct{ *rand.Rand }

func (g generator) pick(among ...string) string { return among[g.IntN(len(among))] }
func (g generator) space() string               { return g.pick("", "", " ", "\r\t") }

func (g generator) object(depth int, members ...string) string {
	for _, name := range []string{g.pick(`"a"`, `"\u0061"`), `"b\"]"`, g.pick(`"é"`, `"\u00e9"`), `""`} {
		value := g.pick(`null`, `true`, `-1.50`, `18446744073709551617`, `"},\\"`, `"id"`, `[ ]`, `[{"id":1},"]"]`)
		if depth > 0 && g.IntN(3) == 0 {
			value = g.object(depth-1, `"id":2`)
		}
		if g.IntN(2) == 0 {
			members = append(members, name+g.space()+":"+g.space()+value)
		}
	}
	g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	return "{" + g.space() + strings.Join(members, g.space()+","+g.space()) + g.space() + "}"
}

func TestViewEqualsAModelAndKeepsAllOtherBytes(t *testing.T) {
	for seed := range uint64(500) {
		g := generator{rand.New(rand.NewPCG(seed, 0))}
		var texts []string
		model, untouched := []record{}, map[string]string{}
		for i := range g.IntN(5) {
			id := fmt.Sprint(9007199254740992 + i)
			texts = append(texts, g.object(2, `"id":`+g.pick(id, `"`+id+`"`)))
			model, untouched[id] = append(model, decode[record](t, texts[i])), texts[i]
		}
		gap, head, tail := g.space()+","+g.space(), `{"x":`+g.object(1)+`, "data" :`+g.space()+"[", "]"+g.space()+`,"total": %d }`+g.space()
		answer := head + g.space() + strings.Join(texts, gap) + g.space() + fmt.Sprintf(tail, len(model))

		var writes []string
		for n := range 1 + g.IntN(5) {
			method, body := g.pick("POST", "PUT", "PATCH", "MERGE", "DELETE"), g.object(2)
			if method == "POST" || len(model) == 0 {
				body = g.object(2, fmt.Sprintf(`"id":"new%d"`, n))
				writes, model = append(writes, "POST "+body), append(model, decode[record](t, body))
				continue
			}
			i, sent := g.IntN(len(model)), decode[record](t, body)
			id := model[i]["id"]
			writes = append(writes, fmt.Sprint(method, " ", id, " ", body))
			delete(untouched, fmt.Sprint(id))
			switch method {
			case "PUT":
				sent["id"], model[i] = id, sent
			case "PATCH":
				maps.Copy(model[i], sent)
			case "MERGE":
				model[i], _ = mergePatch(model[i], sent).(record)
			default:
				model = slices.Delete(model, i, i+1)
			}
		}

		got, _ := view(t, &plain, "", "", answer, strings.Join(writes, "\n"))
		ok := strings.HasPrefix(got, head) && strings.HasSuffix(got, fmt.Sprintf(tail, len(model)))
		for _, text := range untouched {
			ok = ok && strings.Contains(got, text)
		}
		if !ok || !reflect.DeepEqual(decode[struct{ Data []record }](t, got).Data, model) {
			t.Fatalf("seed %d: %s\nwith %q\ngives %s\nwant %v", seed, answer, writes, got, model)
		}
	}
}

// FuzzView checks that nothing panics, that JSON stays JSON, and that a view with no change is the answer itself.
func FuzzView(f *testing.F) {
	f.Add(`[{"id":1,"a":{"b":2}}, {"id":"2"}]`, "?a=1&_page=2", `MERGE 1 {"a":{"b":null},"c":[]}`)
	f.Add(`{"count":1,"next":null,"results":[{"id":1}]}`, "?sort=-id", `POST {"note":{"id":0}}`)
	f.Add(`{"data":[],"meta":{"total":3}}`, "?filter[a]=1", `PUT 7 {"a":1} was {"id":7}`)
	f.Fuzz(func(t *testing.T, answer, query, write string) {
		list, err := collection.ParseList(&plain, "", []byte(answer))
		c := change(&plain, write)
		if err != nil || c == nil || c.Before != nil && (!json.Valid(c.Before) || c.Before[0] != '{') {
			return
		}
		v := list.View(collection.Question{URL: notes + query, FirstPage: 1}, []*collection.Change{c})
		if !v.Changed && !bytes.Equal(v.Body, []byte(answer)) || json.Valid([]byte(answer)) && !json.Valid(v.Body) {
			t.Errorf("the view is %s", v.Body)
		}
		if json.Valid([]byte(answer)) && collection.EmptyList(&plain, list).Len() != 0 {
			t.Error("the empty list has records")
		}
	})
}
