package retry

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/host"
	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// What an answer shows besides its status: the signs that a 2xx is not a write's delivery.

// pageBytes is how much of a page is searched for a password field.
const pageBytes = 256 << 10

func isHTML(headers queue.Headers) bool {
	return strings.Contains(strings.ToLower(headers.Get("content-type")), "html")
}

// rulesOutHTML reports whether a write's own server would not answer it with a page.
func rulesOutHTML(w *queue.Write) bool {
	accept := strings.ToLower(w.Headers.Get("accept"))
	takesHTML := accept == "" || strings.Contains(accept, "html") || strings.Contains(accept, "*/*") || strings.Contains(accept, "text/*")
	return !takesHTML || w.JSON || strings.Contains(strings.ToLower(w.Headers.Get("content-type")), "json")
}

func lowerText(body queue.Chunk, most int64) string {
	return strings.ToLower(strings.TrimLeft(string(queue.FirstBytes(body, most)), "\ufeff \t\r\n"))
}

// isDocument is false of a bare OK, of JSON, and of a fragment of HTML.
func isDocument(body queue.Chunk) bool {
	text := lowerText(body, 4<<10)
	// Some portals send nothing but a script that goes to their page.
	return strings.HasPrefix(text, "<script") || strings.HasPrefix(text, "<") && slices.ContainsFunc(
		[]string{"<!doctype html", "<html", "<head>", "<body", "<title", "<meta "},
		func(tag string) bool { return strings.Contains(text, tag) })
}

func hasPasswordField(body queue.Chunk) bool {
	for _, tag := range strings.Split(lowerText(body, pageBytes), "<input")[1:] {
		tag, _, _ = strings.Cut(tag, ">")
		if strings.Contains(strings.Join(strings.FieldsFunc(tag, func(r rune) bool { return r <= ' ' || r == '"' || r == '\'' }), ""), "type=password") {
			return true
		}
	}
	return false
}

// saysSignIn reports whether a URL's host or path names a sign-in page. It is false of blog-info and designing.
func saysSignIn(url string) bool {
	previous := ""
	for _, word := range strings.FieldsFunc(strings.ToLower(queue.Path(url)), func(r rune) bool { return r < 'a' || r > 'z' }) {
		for _, name := range []string{"login", "logon", "signin"} {
			if previous+word == name || strings.HasSuffix(word, name) || strings.HasPrefix(word, name) && word != "signing" {
				return true
			}
		}
		previous = word
	}
	return false
}

// hasReturnAddress reports whether a URL says where to go after signing in.
func hasReturnAddress(url string) bool {
	_, query, _ := strings.Cut(url, "?")
	return slices.ContainsFunc(strings.Split(query, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		name = lettersOf(name)
		return slices.Contains([]string{"next", "continue", "destination", "callbackurl", "backurl", "goto"}, name) ||
			strings.HasPrefix(name, "return") || strings.HasPrefix(name, "redirect")
	})
}

func lettersOf(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == '-' || r == '_' }), "")
}

// isNearlySame reports whether two URLs differ, but only in a final slash, their scheme or their host.
func isNearlySame(a, b string) bool {
	rest := func(url string) string {
		path, query, _ := strings.Cut(url[len(queue.Origin(url)):], "?")
		return strings.TrimSuffix(path, "/") + "?" + query
	}
	return a != b && rest(a) == rest(b)
}

// looksAlike reports whether two answers could be one GET's, though the data has changed in between.
func looksAlike(a, b *host.Answer) bool {
	if a.Status != b.Status || isHTML(a.Headers) != isHTML(b.Headers) {
		return false
	}
	textA, textB := queue.FirstBytes(a.Body, host.MaxAnswerBytes), queue.FirstBytes(b.Body, host.MaxAnswerBytes)
	shapeA := shapeOf(jsontext.Parse(textA))
	return bytes.Equal(textA, textB) || isDocument(a.Body) && isDocument(b.Body) || shapeA != "" && shapeA == shapeOf(jsontext.Parse(textB))
}

// shapeOf is the same for all arrays, and for objects with the same members. It is empty for other values.
func shapeOf(v jsontext.Value) (shape string) {
	if v.Kind == jsontext.Array {
		return "["
	}
	_ = v.Fields(func(name string, _ jsontext.Value) { shape += name + "," })
	return shape
}

// endsEarly reports whether a body that has been read is shorter than its answer says. WebKit gives no error for that.
// It is only for the worker's own origin, since another may hide its Content-Encoding.
func endsEarly(answer *host.Answer) bool {
	stated, _ := strconv.ParseInt(answer.Headers.Get("content-length"), 10, 64)
	return answer.Headers.Get("content-encoding") == "" && answer.Body != nil && answer.Body.Size() < min(stated, host.MaxAnswerBytes)
}

// graphQLError is the first message of an answer that has GraphQL errors and no result. In a batch, one such is enough.
func graphQLError(body queue.Chunk) (message string, found bool) {
	text := queue.FirstBytes(body, host.MaxAnswerBytes)
	if !bytes.Contains(text, []byte(`"errors"`)) {
		return "", false
	}
	root := jsontext.Parse(text)
	for _, answer := range append(root.Items(), root) {
		errors, hasResult := answer.Get("errors").Items(), false
		_ = answer.Fields(func(name string, v jsontext.Value) {
			hasResult = hasResult || name != "errors" && name != "extensions" && (name != "data" || holdsResult(v))
		})
		if len(errors) > 0 && !hasResult {
			return errors[0].Get("message").Text(), true
		}
	}
	return "", false
}

// holdsResult is false of null, and of an object whose members are all null but for its type.
func holdsResult(data jsontext.Value) (holds bool) {
	if data.Fields(func(name string, v jsontext.Value) { holds = holds || name != "__typename" && !v.IsAbsent() }) != nil {
		return !data.IsAbsent()
	}
	return holds
}
