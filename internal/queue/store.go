package queue

import (
	"errors"
	"strconv"
)

// A Table is a sorted map from keys to text, or to Bytes.
type Table uint8

const (
	Writes    Table = iota // Key(Seq): a write's record
	Bodies                 // ChunkKey: a piece of a body
	Responses              // Key(Seq): the answer that a stuck write got
	Receipts               // ID: the record of a write that has left
	Outcomes               // OutcomeKey: a final event, until the app acknowledges it
	Notes                  // the engine's own state, by name
	Kept                   // answers to reads of collections, and the changes since
	Bases                  // Key(Seq): the record that an edit was made to
)

// TableNames are the tables as a store names them.
var TableNames = [...]string{"writes", "bodies", "responses", "receipts", "outcomes", "notes", "kept", "bases"}

// ChunkSize is the most that one row of Bodies holds.
const ChunkSize = 4 << 20

// SmallBody is the most that Chromium keeps inside its database, and not in a file of its own.
const SmallBody = 64 << 10

// LastKey sorts after every key.
const LastKey = "~"

// Key writes a number so that keys sort as numbers do.
func Key(n int64) string {
	const zeros = "0000000000000000"
	digits := Digits(n)
	return zeros[min(len(digits), len(zeros)):] + digits
}

// Digits writes a number in decimal.
func Digits(n int64) string { return strconv.FormatInt(n, 10) }

// Number is the reverse of Key and of Digits. It gives 0 for other text.
func Number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// KeyAfter is where the page after these rows starts.
func KeyAfter(rows []Row) string { return rows[len(rows)-1].Key + "+" }

func ChunkKey(bodyID, index int64) string {
	return Key(bodyID) + "/" + Key(index)[12:]
}

func OutcomeKey(owner, seq int64) string {
	return Digits(owner) + "/" + Key(seq)
}

// A Row is a key and its value. A value of the wrong type reads as an empty one.
type Row struct {
	Key   string
	Text  string
	Bytes Bytes
}

// An Op puts a row, or deletes the keys from Row.Key to Through.
type Op struct {
	Table Table
	Row
	Through string
}

func Put(table Table, key, text string) Op { return Op{Table: table, Row: Row{Key: key, Text: text}} }

func Delete(table Table, from, through string) Op {
	return Op{Table: table, Row: Row{Key: from}, Through: through}
}

func DeleteOne(table Table, key string) Op { return Delete(table, key, key) }

// DeleteBodies deletes every chunk of the bodies with these numbers.
func DeleteBodies(from, through int64) Op { return Delete(Bodies, Key(from), Key(through)+LastKey) }

// A Query asks for the first Limit rows with keys from From to Through. A Limit of 0 means no limit.
type Query struct {
	Table         Table
	From, Through string
	Limit         int
}

// One asks for one key.
func One(table Table, key string) Query { return Query{table, key, key, 1} }

// ErrWiped fails the first commit after the store has been deleted from outside. The store is empty and usable.
var ErrWiped = errors.New("the database was deleted")

// ErrFull fails a commit that does not fit in the quota.
var ErrFull = errors.New("the browser has no more room for this site (QuotaExceededError)")

// Store is the persistent storage. Each call completes once, asynchronously, and sees every completed commit.
type Store interface {
	// Commit applies all of ops in order, or none. If durable, success means that they and all earlier
	// commits outlast a power cut.
	Commit(ops []Op, durable bool, done func(error))
	// Read answers each query, from one state of the store.
	Read(queries []Query, done func([][]Row, error))
}
