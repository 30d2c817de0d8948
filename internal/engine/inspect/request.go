// Package inspect looks into a request before it is stored. It finds the requests that must never be stored:
// those that hold a secret, and those that are no writes. It has no state but that of the body being read.
package inspect

import (
	"errors"
	"slices"
	"strings"

	"github.com/wasm-outbox/wasm-outbox/internal/engine/jsontext"
	"github.com/wasm-outbox/wasm-outbox/internal/queue"
)

// A Reason says why a request is not stored. It completes "The request is not stored, because ...".
type Reason string

const (
	Skipped     Reason = "it has the header Outbox: skip"
	GraphQLRead Reason = "it is a GraphQL query or subscription"

	signInPath  Reason = "its path says that it signs in or out, or gets a token"
	eventStream Reason = "it asks for an event stream"
	uploadChunk Reason = "it is one chunk of an upload"
	graphQLAuth Reason = "it is a GraphQL mutation that signs in or out"
)

func secretField(name string) Reason {
	return Reason("its field " + jsontext.Quote(name) + " holds a secret")
}

// A Choice is what the app has said with the Outbox header.
type Choice int

const (
	Undecided Choice = iota
	Skip
	Store
)

// ReadChoice takes the Outbox header out of a request's headers.
func ReadChoice(headers queue.Headers) (Choice, queue.Headers, error) {
	value, rest := headers.Get("outbox"), headers.Without("outbox")
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "":
		return Undecided, rest, nil
	case "skip":
		return Skip, rest, nil
	case "store":
		return Store, rest, nil
	}
	return Undecided, rest, errors.New("The Outbox header must be skip or store, and is " + jsontext.Quote(value) + ".")
}

// Request judges a request by its URL and its headers. The reason is empty for an ordinary write.
func Request(url string, headers queue.Headers) Reason {
	switch {
	case strings.Contains(strings.ToLower(headers.Get("accept")), "text/event-stream") && !acceptsJSONFirst(headers):
		return eventStream
	case headers.Get("content-range") != "" || headers.Get("upload-offset") != "":
		return uploadChunk
	case slices.ContainsFunc(strings.FieldsFunc(queue.Path(url)[len(queue.Origin(queue.Path(url))):], isPathSeparator), isSignInSegment):
		return signInPath
	}
	var form formReader
	_, query, _ := strings.Cut(url, "?")
	form.write([]byte(query))
	return form.close()
}

// acceptsJSONFirst is for clients such as urql, which list an event stream last in every request.
func acceptsJSONFirst(headers queue.Headers) bool {
	first, _, _ := strings.Cut(headers.Get("accept"), ",")
	return strings.Contains(first, "json")
}

// A comma separates the calls of a tRPC batch.
func isPathSeparator(r rune) bool { return r == '/' || r == ',' }

// SignsIn reports whether a URL's path says that it signs a user in, and does not just renew a token.
func SignsIn(url string) bool { return pathSays(url, "login", "logon", "signin", "authwith") }

// SignsOut reports whether a URL's path says that it signs the user out.
func SignsOut(url string) bool { return pathSays(url, "logout", "logoff", "signout") }

func pathSays(url string, phrases ...string) bool {
	previous := ""
	for _, word := range words(queue.Path(url)[len(queue.Origin(queue.Path(url))):]) {
		// Two words must make the whole phrase, or catalog/outlets would sign the user out.
		if slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(word, phrase) || previous+word == phrase }) {
			return true
		}
		previous = word
	}
	return false
}
