package queue

import "github.com/google/uuid"

// An ID names a write to the app. A queued POST's ID is also its temporary id.
type ID = uuid.UUID

// Marked makes a random UUID one of the outbox's own: its last group begins with 0b0c, and 106 random
// bits remain. So most of the UUIDs in an app's data are known to be no temporary ids, with no lookup.
func Marked(id ID) ID {
	id[10], id[11] = 0x0b, 0x0c
	return id
}

// IsMarked is true of every id that the outbox made, and of a few others by chance.
func IsMarked(id ID) bool { return id == Marked(id) }
