package queue

import (
	"errors"
	"strings"

	"github.com/google/uuid"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
)

// Record is the write as it is stored. These names are a released format: add, never rename.
func (w *Write) Record() string { return jsontext.Encode(w.bind) }

// ParseRecord is the reverse of Record.
func ParseRecord(record string) (*Write, error) {
	w := new(Write)
	if err := jsontext.Decode(record, w.bind); err != nil {
		return nil, err
	}
	if w.Seq == 0 || !IsWriteMethod(w.Method) || !strings.HasPrefix(w.URL, "http") || w.State == Storing {
		return nil, errors.New("its position, method, URL or state is wrong")
	}
	if !w.spansFit() {
		return nil, errors.New("it points outside its body")
	}
	return w, nil
}

// IsWriteMethod reports whether the outbox takes on requests with this method.
func IsWriteMethod(method string) bool {
	return method == "POST" || method == "PUT" || method == "PATCH" || method == "DELETE"
}

func (w *Write) bind(f *jsontext.Form) {
	f.Int("seq", &w.Seq)
	bindID(f, "id", &w.ID)
	f.Int("owner", &w.Owner)
	w.bindState(f)
	f.Str("method", &w.Method)
	f.Str("url", &w.URL)
	f.Str("headers", (*string)(&w.Headers))
	f.Raw("options", &w.Options)
	f.Str("lane", &w.Lane)
	f.Float("priority", &w.Priority)
	f.Int("created", &w.Created)
	f.Str("page", &w.Page)
	f.Int("print", &w.Fingerprint)
	f.Int("body", &w.BodyID)
	f.Int("size", &w.BodySize)
	f.Int("token", &w.Token)
	f.Int("refusedWith", &w.RefusedWith)
	f.Int("aside", &w.Aside)
	f.Str("clientId", &w.ClientID)
	f.Bool("reached", &w.Reached)
	f.Bool("bare", &w.Bare)
	f.Bool("json", &w.JSON)
	f.Bool("setsMembers", &w.SetsMembers)
	f.Str("key", &w.Key)
	f.Int("retries", &w.Retries)
	f.Int("setback", &w.Failures)
	f.Str("kind", &w.Kind)
	f.Raw("meta", &w.Meta)
	f.Bool("appKey", &w.AppKey)
	f.Bool("ownId", &w.OwnID)
	f.Bool("tried", &w.Attempted)
	f.Bool("maybeApplied", &w.MaybeApplied)
	jsontext.Objects(f, "parents", &w.Parents, func(id *ID, f *jsontext.Form) { bindID(f, "id", id) })
	jsontext.Objects(f, "mentions", &w.Mentions, (*Mention).bind)
	if w.details != nil || f.Value("more").Kind != jsontext.Missing {
		f.Nested("more", w.EditDetails().bind)
	}
}

// bindState leaves out the states that are recomputed on loading.
func (w *Write) bindState(f *jsontext.Form) {
	name := ""
	if w.State >= Failed && w.State != Storing {
		name = w.State.String()
	}
	f.Str("state", &name)
	if f.Reading() && name != "" {
		state, ok := ParseState(name)
		f.Check(ok && state >= Failed, "state", "a stored state")
		w.State = state
	}
}

func (m *Details) bind(f *jsontext.Form) {
	f.Str("reason", &m.Reason)
	f.Str("error", &m.Error)
	f.Int("status", &m.Status)
	f.Int("waitingSince", &m.WaitingSince)
	f.Bool("inOutage", &m.InOutage)
	f.Bool("yields", &m.Yields)
	f.Bool("retryOnToken", &m.RetryOnToken)
	f.Bool("maybeRepeated", &m.MaybeRepeated)
	f.Int("requeued", &m.Requeued)
	jsontext.Objects(f, "edits", &m.Edits, func(e *Edit, f *jsontext.Form) {
		f.Int("at", &e.At)
		f.Int("len", &e.Len)
		f.Str("text", &e.Text)
	})
	if m.Into != uuid.Nil || f.Value("into").Kind != jsontext.Missing {
		bindID(f, "into", &m.Into)
	}
	f.Int("originalSize", &m.OriginalSize)
	f.Raw("serverId", &m.ServerID)
	f.Int("finished", &m.Finished)
	f.Str("uploadUrl", &m.UploadURL)
	f.Int("uploaded", &m.Uploaded)
	f.Int("uploadLost", &m.UploadLost)
	f.Int("slowness", &m.Halvings)
	f.Int("restarts", &m.Restarts)
	f.Str("version", &m.Version)
	f.Strings("outdated", &m.Outdated)
	f.Strings("records", &m.Records)
}

func (m *Mention) bind(f *jsontext.Form) {
	bindID(f, "id", &m.ID)
	f.Int("at", &m.At)
	f.Int("in", (*int64)(&m.In))
}

func bindID(f *jsontext.Form, name string, id *ID) {
	text := ""
	if !f.Reading() {
		text = id.String()
	}
	f.Str(name, &text)
	if f.Reading() {
		var ok bool
		*id, ok = ParseID(text)
		f.Check(ok, name, "a UUID")
	}
}

func (w *Write) spansFit() bool {
	end := int64(0)
	for _, edit := range w.Details().Edits {
		if edit.At < end || edit.Len > w.BodySize-edit.At {
			return false
		}
		end = edit.At + edit.Len
	}
	for _, m := range w.Mentions {
		if m.In > InJSONPath || m.In != InURL && m.At > w.BodySize-idLen {
			return false
		}
	}
	return true
}
