package protocol

import (
	"math"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// Parse fills in a message's type from its fields, through that type's Read.
func Parse(m host.Message, read func(*jsontext.Form)) *Refusal {
	if err := jsontext.Decode(m.Fields, read); err != nil {
		return BadMessage(err.Error())
	}
	return nil
}

// SetToken is also what a refresh gives. Any part may be missing.
type SetToken struct {
	Token, Account                   string
	Headers                          queue.Headers
	HasToken, HasAccount, HasHeaders bool
	SignOut, Repeat                  bool
}

func (m *SetToken) Read(f *jsontext.Form) {
	f.Bool("repeat", &m.Repeat)
	f.Str("token", &m.Token)
	token, account := f.Value("token"), f.Value("account")
	m.HasToken, m.SignOut = token.Kind == jsontext.String, token.Kind == jsontext.Null
	m.Account, m.HasAccount = account.Text(), account.Kind == jsontext.String || account.Kind == jsontext.Number
	f.Check(m.HasAccount || account.IsAbsent(), "account", "a string")
	m.HasHeaders = !f.Value("headers").IsAbsent()
	f.Check(m.HasToken || m.SignOut || m.HasAccount || m.HasHeaders, "token", "a string, or null to sign out")
	readHeaders(f, &m.Headers)
}

// readHeaders lays the message's headers over those that are there.
func readHeaders(f *jsontext.Form, headers *queue.Headers) {
	var err error
	*headers, err = headers.Changed(string(f.Value("headers").Raw))
	f.Fail(err)
}

type Wake struct{ Online bool }

func (m *Wake) Read(f *jsontext.Form) { f.Bool("online", &m.Online) }

const maxMetaBytes = 16 << 10

type Enqueue struct {
	ID          queue.ID
	OwnID       bool // the app chose ID; otherwise the page client or the glue did, so that it can repeat the message
	Repeat      bool
	Method      string
	Headers     queue.Headers
	Options     string // fetch options, as JSON
	Kind, Meta  string
	DependsOn   []queue.ID
	Lane        string
	Priority    float64
	HasPriority bool
}

func (m *Enqueue) Read(f *jsontext.Form) {
	f.Str("method", &m.Method)
	m.Method = strings.ToUpper(strings.TrimSpace(m.Method))
	f.Check(queue.IsWriteMethod(m.Method), "method", "POST, PUT, PATCH or DELETE")
	readHeaders(f, &m.Headers)

	var credentials, id string
	f.Str("credentials", &credentials)
	f.Check(slices.Contains([]string{"", "include", "same-origin", "omit"}, credentials), "credentials", "include, same-origin or omit")
	if credentials != "" {
		m.Options = new(jsontext.Object).Str("credentials", credentials).JSON()
	}
	f.Str("id", &id)
	if m.OwnID = id != ""; !m.OwnID {
		f.Str("newId", &id)
	}
	m.ID = readID(f, "id", id, "a UUID")
	f.Bool("repeat", &m.Repeat)
	f.Str("kind", &m.Kind)
	f.Raw("meta", &m.Meta)
	f.Check(len(m.Kind)+len(m.Meta) <= maxMetaBytes, "meta", "at most 16 KiB, with kind")

	var parents []string
	f.Strings("dependsOn", &parents)
	for _, text := range parents {
		if id := readID(f, "dependsOn", text, "ids of writes, and "+jsontext.Quote(text)+" is no UUID"); !slices.Contains(m.DependsOn, id) {
			m.DependsOn = append(m.DependsOn, id)
		}
	}
	f.Str("lane", &m.Lane)
	f.Float("priority", &m.Priority)
	m.HasPriority = !f.Value("priority").IsAbsent()
}

func readID(f *jsontext.Form, name, text, want string) queue.ID {
	id, ok := queue.ParseID(strings.TrimSpace(text))
	f.Check(ok, name, want)
	return id
}

// A Target names a write, for GET_REQUEST, DISCARD_REQUEST, RETRY_REQUEST and CONFIRM_REQUEST.
type Target struct {
	ID     queue.ID
	Repeat bool // the message may have been carried out before
}

func (m *Target) Read(f *jsontext.Form) {
	m.ID = readID(f, "id", f.Value("id").Text(), "the UUID of a write")
	f.Bool("repeat", &m.Repeat)
}

// A Discard is the rest of a DISCARD_REQUEST.
type Discard struct{ WithDependants bool }

func (m *Discard) Read(f *jsontext.Form) { f.Bool("withDependants", &m.WithDependants) }

// A Correction is the rest of a RETRY_REQUEST. Headers is the write's own before Read, and the new ones after.
type Correction struct{ Headers queue.Headers }

func (m *Correction) Read(f *jsontext.Form) { readHeaders(f, &m.Headers) }

// A Confirmation is the rest of a CONFIRM_REQUEST.
type Confirmation struct {
	ServerID string // as JSON
}

func (m *Confirmation) Read(f *jsontext.Form) {
	id := f.Value("serverId")
	if f.Check(id.IsAbsent() || id.Text() != "", "serverId", "a string or a number"); !id.IsAbsent() {
		m.ServerID = string(id.Raw)
	}
}

// List is GET_QUEUED_REQUESTS.
type List struct {
	State    queue.State
	HasState bool
	AfterSeq int64
	AfterID  queue.ID
	HasID    bool
	Limit    int64
	WithBody bool
	AsBlob   bool // even text, whose bytes may not be UTF-8
}

func (m *List) Read(f *jsontext.Form) {
	var state string
	f.Str("state", &state)
	m.State, m.HasState = queue.ParseState(state)
	f.Check(state == "" || m.HasState && int(m.State) < queue.ListedStates, "state", "queued, blocked, running, failed or conflict")
	m.Limit = math.MaxInt64
	f.Int("limit", &m.Limit)
	f.Bool("withBody", &m.WithBody)
	f.Bool("asBlob", &m.AsBlob)
	if m.HasID = f.Value("after").Kind == jsontext.String; m.HasID {
		m.AfterID = readID(f, "after", f.Value("after").Text(), "the id or the position of a write")
	} else {
		f.Int("after", &m.AfterSeq)
	}
}

type GetOutcomes struct{ Limit int64 }

func (m *GetOutcomes) Read(f *jsontext.Form) {
	m.Limit = math.MaxInt64
	f.Int("limit", &m.Limit)
}

type AckOutcomes struct{ UpTo int64 }

func (m *AckOutcomes) Read(f *jsontext.Form) { f.Int("upTo", &m.UpTo) }
