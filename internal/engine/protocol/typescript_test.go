package protocol_test

// This test describes Go's side of the protocol in testdata/generated.ts. `make lint` then has tsc compare that
// file with web/protocol, through testdata/check.ts. After a change to the protocol, run:
//
//	go test ./internal/engine/protocol -update && npx tsc -p internal/engine/protocol/testdata

import (
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/protocol"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

var update = flag.Bool("update", false, "rewrite testdata/generated.ts")

// readers are the functions that read each message's fields. Messages with no fields are left out.
var readers = map[string][]string{
	"SET_TOKEN":           {"*SetToken.Read"},
	"SET_SETTINGS":        {"*Settings.Change"},
	"ENQUEUE":             {"*Enqueue.Read"},
	"WAKE":                {"*Wake.Read"},
	"GET_OUTCOMES":        {"*GetOutcomes.Read"},
	"ACK_OUTCOMES":        {"*AckOutcomes.Read"},
	"GET_QUEUED_REQUESTS": {"*List.Read"},
	"GET_REQUEST":         {"*Target.Read"},
	"CONFIRM_REQUEST":     {"*Target.Read", "*Confirmation.Read"},
	"DISCARD_REQUEST":     {"*Target.Read", "*Discard.Read"},
	"RETRY_REQUEST":       {"*Target.Read", "*Correction.Read"},
	"READ_COLLECTION":     {"*ReadCollection.Read"},
	"GET_CONFLICT":        {"*Target.Read"},
	"RESOLVE_CONFLICT":    {"*Target.Read", "*Resolution.Read"},
}

// fieldTypes are the types that the methods of jsontext.Form accept. Value and Raw accept any.
var fieldTypes = map[string]string{
	"Str": "string", "Bool": "boolean", "Int": "number", "Float": "number", "Strings": "string[]", "Nested": "object",
	"Value": "unknown", "Raw": "unknown",
}

// samples encodes each reply and event, with all of its optional fields and with none.
func samples() []string {
	bare := &queue.Write{Method: "POST", URL: "/notes"}
	full := &queue.Write{Method: "PUT", URL: "/notes/1", Kind: "note", Meta: "1", Parents: []queue.ID{{}}}
	full.SetProblem(protocol.Rejected, "No.")
	full.EditDetails().UploadURL, full.EditDetails().Uploaded = "/uploads/1", 1
	failed := *bare
	failed.SetProblem(protocol.NetworkError, "No network.")
	short, long := keep(0), keep(1<<20)
	busy := new(queue.Account)
	busy.ByState[queue.Running] = queue.List{full}

	r := &recorder{sent: []string{
		protocol.Outcome(protocol.Synced(bare, bare, short, ""), 1, 1),
		protocol.Outcome(protocol.Synced(full, full, long, "7"), 1, 1),
		protocol.Failed(bare, &failed, protocol.Response{}, true).JSON(),
		protocol.Outcome(protocol.Failed(full, full, long, false), 1, 1),
		protocol.UploadProgress(bare),
		protocol.UploadProgress(full),
		protocol.Outcome(protocol.ChangesPulled("[1]", "1", true), 1, 1),
		protocol.SyncComplete(1, 1, 1),
		protocol.CollectionsChanged,
		protocol.Status{Writes: new(queue.Account)}.JSON(),
		protocol.Status{Writes: busy, Pull: &protocol.PullStatus{}}.JSON(),
		protocol.Status{
			Account: `"ann"`, Writes: busy, Upload: full, NeedsSignIn: true, WaitingFor: protocol.ForServer, NextAttemptAt: 1, LastError: "No.",
			Pull: &protocol.PullStatus{Cursor: "1", LastPulledAt: 1, NextPullAt: 1, Error: "No."},
		}.JSON(),
	}}
	protocol.ReplyOK(r)
	protocol.ReplyError(r, protocol.BadMessage("No."))
	protocol.ReplyEnqueued(r, bare.ID)
	protocol.ReplyRetried(r, 1)
	protocol.ReplyRequest(r, protocol.Listed(bare, 0), nil, "", "", nil)
	protocol.ReplyRequest(r, protocol.Listed(full, 1), queue.List{bare}, `"a"`, long.JSON, nil)
	r.Items([]string{protocol.Listed(bare, 0).JSON(), protocol.Listed(full, 1).JSON()}, nil)
	protocol.EndListing(r, 2)
	protocol.EndOutcomes(r)
	protocol.ReplyStats(r, protocol.Stats{Routes: []protocol.RouteStats{{Prefix: "/"}}}, 1)
	const record = `{"id":1}`
	var records protocol.CollectionRecords
	records.Add(protocol.CollectionRecord{ID: "1", JSON: record})
	for _, state := range []queue.State{queue.Queued, queue.Blocked, queue.Running, queue.Failed, queue.Conflict} {
		records.Add(protocol.CollectionRecord{
			ID: "1", TemporaryID: "a", ETag: "b", JSON: record, Unsent: queue.List{{State: state}},
			Listed: []string{with(protocol.Listed(full, 1).JSON(), "body", "null")},
		})
	}
	protocol.ReplyCollection(r, protocol.Collection{Error: "No."})
	protocol.ReplyCollection(r, protocol.Collection{KeptAt: 1, Records: records, Deleted: records})
	protocol.ReplyConflict(r, protocol.Versions{})
	protocol.ReplyConflict(r, protocol.Versions{Base: []byte(record), Mine: []byte(record), Theirs: []byte(record), Merged: []byte(record), Fresh: true})
	return r.sent
}

// keep makes a response whose body breaks off at that size, unless it is empty. It then drops the body's text to keep the sample short.
func keep(size int) protocol.Response {
	answer := &host.Answer{Status: 200, Body: spaces{size: int64(size)}, Cut: size > 0}
	return protocol.Keep(answer, strings.TrimSpace)
}

type spaces struct {
	queue.Chunk
	size int64
}

func (s spaces) Size() int64                  { return s.size }
func (s spaces) CopyTo(p []byte, _ int64) int { return copy(p, strings.Repeat(" ", len(p))) }

// A recorder puts a reply together as web/worker/messages.ts does, with the fields that the glue adds.
type recorder struct{ sent, items []string }

func (r *recorder) Items(items []string, _ []host.Body) {
	for _, item := range items {
		r.items = append(r.items, with(item, "body", "null"))
	}
}

func (r *recorder) Send(json, listName string) {
	switch {
	case listName == "request":
		json = with(json, listName, r.items[0])
	case listName == "data":
		json = with(json, listName, "null")
	case listName != "":
		json = with(json, listName, "["+strings.Join(r.items, ",")+"]")
	case strings.Contains(json, `"STATS"`):
		json = with(json, "memoryBytes", "1")
	}
	r.sent, r.items = append(r.sent, json), nil
}

func with(object, name, value string) string {
	return fmt.Sprintf("%s,%q:%s}", strings.TrimSuffix(object, "}"), name, value)
}

// source is parsed Go: its files, and its functions by name.
type source struct {
	files []*ast.File
	funcs map[string]ast.Node
}

func parse(t *testing.T, pattern string) source {
	s := source{funcs: map[string]ast.Node{}}
	paths, _ := filepath.Glob(pattern)
	for _, path := range slices.DeleteFunc(paths, func(p string) bool { return strings.HasSuffix(p, "_test.go") }) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		s.files = append(s.files, file)
		for f := range all[*ast.FuncDecl](file) {
			name := f.Name.Name
			if f.Recv != nil {
				name = types.ExprString(f.Recv.List[0].Type) + "." + name
			}
			s.funcs[name] = f
		}
	}
	return s
}

// all yields the nodes of one type under root.
func all[N ast.Node](root ast.Node) iter.Seq[N] {
	return func(yield func(N) bool) {
		for node := range ast.Preorder(root) {
			if n, ok := node.(N); ok && !yield(n) {
				return
			}
		}
	}
}

// firstLiteral is the first expression, with its quotes, if that is a string literal.
func firstLiteral(list []ast.Expr) string {
	if len(list) > 0 {
		if literal, ok := list[0].(*ast.BasicLit); ok && literal.Kind == token.STRING {
			return literal.Value
		}
	}
	return ""
}

// addFields adds the fields that a function reads from its Form, itself or through other functions.
func (s source) addFields(fields map[string]string, function string) {
	for call := range all[*ast.CallExpr](s.funcs[function]) {
		callee, name := types.ExprString(call.Fun), firstLiteral(call.Args)
		method, onForm := strings.CutPrefix(callee, "f.")
		if rest, ok := strings.CutPrefix(method, "Value("); ok && strings.HasSuffix(rest, ").Text") {
			method, name = "Str", strings.TrimSuffix(rest, ").Text")
		}
		if kind := fieldTypes[method]; onForm && name != "" && kind != "" {
			if fields[name] == "" || fields[name] == "unknown" {
				fields[name] = kind
			} else if kind != "unknown" && !strings.Contains(fields[name], kind) {
				fields[name] += " | " + kind
			}
		} else if s.funcs[callee] != nil {
			s.addFields(fields, callee)
		}
	}
}

func object(fields map[string]string) string {
	var members []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		members = append(members, name+": "+fields[name])
	}
	return "{ " + strings.Join(members, "; ") + " }"
}

// messages lists each type of message that the syncer handles, with the fields that are read from it.
func messages(t *testing.T) (union []string) {
	code := parse(t, "*.go")
	maps.Copy(code.funcs, parse(t, "../config/settings.go").funcs)
	for clause := range all[*ast.CaseClause](parse(t, "../../syncer/commands.go").funcs["commands.handlerOf"]) {
		for _, label := range clause.List {
			fields := map[string]string{`"type"`: types.ExprString(label)}
			for _, reader := range readers[strings.Trim(types.ExprString(label), `"`)] {
				code.addFields(fields, reader)
			}
			union = append(union, object(fields))
		}
	}
	listed := slices.Concat(slices.Collect(maps.Values(readers))...)
	for name := range code.funcs {
		if strings.HasSuffix(name, ".Read") && !slices.Contains(listed, name) {
			t.Errorf("add %s to readers", name)
		}
	}
	return union
}

// constants lists the values in the group of constants that starts with this one.
func constants(code source, first string) (values []string) {
	for _, file := range code.files {
		for group := range all[*ast.GenDecl](file) {
			specs := slices.Collect(all[*ast.ValueSpec](group))
			if len(specs) > 0 && specs[0].Names[0].Name == first {
				for _, spec := range specs {
					values = append(values, firstLiteral(spec.Values))
				}
			}
		}
	}
	return values
}

func refusalCodes(code source) (codes []string) {
	for _, file := range code.files {
		for literal := range all[*ast.CompositeLit](file) {
			if name, ok := literal.Type.(*ast.Ident); ok && name.Name == "Refusal" {
				codes = append(codes, firstLiteral(literal.Elts))
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(codes)))
}

func TestSamplesCoverEveryTypeAndOptionalField(t *testing.T) {
	text := strings.Join(samples(), "") + `"retriedAt"` // only hooks get that one, and no page does
	for _, file := range parse(t, "*.go").files {
		for call := range all[*ast.CallExpr](file) {
			method, ok := call.Fun.(*ast.SelectorExpr)
			if ok && (method.Sel.Name == "Typed" || strings.HasPrefix(method.Sel.Name, "Opt")) {
				if name := firstLiteral(call.Args); !strings.Contains(text, name) {
					t.Errorf("no sample has %s", name)
				}
			}
		}
	}
}

func TestGeneratedTypeScriptIsUpToDate(t *testing.T) {
	code := parse(t, "*.go")
	want := "// Code generated by `go test ./internal/engine/protocol -update`. DO NOT EDIT.\n"
	union := func(name string, members []string) {
		want += "\nexport type " + name + " =\n  | " + strings.Join(members, "\n  | ") + ";\n"
	}
	union("Sent", samples())
	union("Read", messages(t))
	union("QueuedReason", constants(code, "Offline"))
	union("FailureReason", append(constants(code, "NetworkError"), `"`+protocol.AuthFailed+`"`, `"`+protocol.ServerError+`"`))
	union("WaitingFor", constants(code, "ForNetwork"))
	union("ErrorCode", refusalCodes(code))

	const path = "testdata/generated.ts"
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s is out of date: run `go test ./internal/engine/protocol -update`, then `make lint`", path)
	}
}
