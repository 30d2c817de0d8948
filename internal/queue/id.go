package queue

import "github.com/google/uuid"

// An ID names a write to the app. A queued POST's ID is also its temporary id.
type ID = uuid.UUID

// ParseID reads a UUID in its usual form, in either case.
func ParseID(text string) (ID, bool) {
	id, err := uuid.Parse(text)
	return id, err == nil && len(text) == idLen
}
