package notes

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"strconv"

	bolt "go.etcd.io/bbolt"
)

const changesPerPage = 200

type changesPage struct {
	Changes []json.RawMessage `json:"changes"`
	Cursor  uint64            `json:"cursor"`
	HasMore bool              `json:"hasMore"`
}

// appendChange numbers changes in the order of their commits, so a cursor never passes over one.
func appendChange(account *bolt.Bucket, n note) error {
	changes := account.Bucket(changesBucket)
	number, err := changes.NextSequence()
	if err != nil {
		return err
	}
	return putJSON(changes, numberKey(number), n)
}

// listChanges gives the revisions that follow ?cursor=, oldest first. A cursor past the end is from before
// the data was reset, so the feed starts again.
func listChanges(c call) (answer, error) {
	after, err := strconv.ParseUint(cmp.Or(c.URL.Query().Get("cursor"), "0"), 10, 63)
	if err != nil {
		return answer{}, refusal(http.StatusBadRequest, "the cursor must be one that this feed gave")
	}
	changes := c.account.Bucket(changesBucket)
	if after > changes.Sequence() {
		after = 0
	}
	page := changesPage{Changes: []json.RawMessage{}, Cursor: after}
	feed := changes.Cursor()
	key, change := feed.Seek(numberKey(after + 1))
	for ; key != nil && len(page.Changes) < changesPerPage; key, change = feed.Next() {
		page.Changes = append(page.Changes, change)
		page.Cursor = binary.BigEndian.Uint64(key)
	}
	page.HasMore = key != nil
	return jsonAnswer(http.StatusOK, page), nil
}
