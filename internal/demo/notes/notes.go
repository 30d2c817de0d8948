package notes

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// content is the part of a note that its author writes.
type content struct {
	Text string `json:"text"`
	// Photo is the id of an upload.
	Photo string `json:"photo,omitempty"`
	// Links are the ids of other notes.
	Links []uint64 `json:"links,omitempty"`
}

type note struct {
	ID uint64 `json:"id"`
	// Rev starts at 1 and rises with each change. Quoted, it is the ETag.
	Rev uint64 `json:"rev"`
	// Account is whose note it is.
	Account string `json:"account"`
	content
	// Deleted notes appear only in the changes feed.
	Deleted bool `json:"deleted,omitempty"`
}

func (n note) etag() string { return fmt.Sprintf(`"%d"`, n.Rev) }

func (n note) answer(status int) answer {
	a := jsonAnswer(status, n)
	a.Header["ETag"] = n.etag()
	return a
}

// numberKey sorts as the number does.
func numberKey(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func listNotes(c call) (answer, error) {
	all := []json.RawMessage{}
	err := c.account.Bucket(notesBucket).ForEach(func(_, stored []byte) error {
		all = append(all, stored)
		return nil
	})
	return jsonAnswer(http.StatusOK, all), err
}

func getNote(c call) (answer, error) {
	n, err := c.target()
	return n.answer(http.StatusOK), err
}

func createNote(c call) (answer, error) {
	var n note
	var err error
	if n.content, err = c.content(); err != nil {
		return answer{}, err
	}
	if n.ID, err = c.account.Bucket(notesBucket).NextSequence(); err != nil {
		return answer{}, err
	}
	err = c.save(&n)
	created := n.answer(http.StatusCreated)
	created.Header["Location"] = fmt.Sprintf("/api/notes/%d", n.ID)
	return created, err
}

func replaceNote(c call) (answer, error) {
	n, err := c.target()
	if err != nil {
		return answer{}, err
	}
	if n.content, err = c.content(); err != nil {
		return answer{}, err
	}
	err = c.save(&n)
	return n.answer(http.StatusOK), err
}

func deleteNote(c call) (answer, error) {
	n, err := c.target()
	if err != nil {
		return answer{}, err
	}
	tombstone := note{ID: n.ID, Rev: n.Rev, Deleted: true}
	err = c.save(&tombstone)
	return jsonAnswer(http.StatusOK, tombstone), err
}

// target is the note that the URL names. If it has moved on from If-Match, the refusal carries the
// note as it stands, so that the app can show both versions.
func (c call) target() (note, error) {
	var n note
	id, err := strconv.ParseUint(c.PathValue("id"), 10, 64)
	stored := c.account.Bucket(notesBucket).Get(numberKey(id))
	if err != nil || stored == nil {
		return n, refusal(http.StatusNotFound, "there is no note %s", c.PathValue("id"))
	}
	if err := json.Unmarshal(stored, &n); err != nil {
		return n, err
	}
	if match := c.Header.Get("If-Match"); match != "" && match != "*" && match != n.etag() {
		return n, n.answer(http.StatusPreconditionFailed)
	}
	return n, nil
}

func (c call) content() (content, error) {
	var given content
	if err := parse(c.body, &given); err != nil {
		return given, err
	}
	if strings.TrimSpace(given.Text) == "" && given.Photo == "" {
		return given, refusal(http.StatusUnprocessableEntity, "a note needs a text or a photo")
	}
	return given, nil
}

// save stores the note's next revision and adds it to the changes feed.
func (c call) save(n *note) error {
	n.Rev++
	n.Account = accountOf(c.Request)
	if err := appendChange(c.account, *n); err != nil {
		return err
	}
	notes := c.account.Bucket(notesBucket)
	if n.Deleted {
		return notes.Delete(numberKey(n.ID))
	}
	return putJSON(notes, numberKey(n.ID), n)
}
