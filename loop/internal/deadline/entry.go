package deadline

import (
	_ "sync/atomic" // the compiler inlines the methods behind yieldsync's aliases only with this import

	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// Entry is a timer's record in a Store. The zero Entry is in none. Only Extend may be called
// without the lock that guards the store.
type Entry struct {
	// key is the deadline that the entry's place in the store goes by.
	key int64
	// extended is zero, or else the true deadline, which Extend may raise at any moment. It is set
	// only while the entry's bucket is waiting to be put in order, and is no earlier than key.
	// The store swaps it for zero before it relies on key, so an Extend either comes before
	// that and is honoured, or fails.
	extended yieldsync.Int64

	place place
	slack uint16 // see slack.Rule.Units

	// Lazy asks the store to call Config.Postpone before it trusts the deadline.
	Lazy bool
	// Flags is for the caller's use. It lives in this struct's padding to keep a timer at 48 bytes.
	Flags uint8
}

// When returns the deadline last set. It outlasts removal from the store.
func (e *Entry) When() int64 { return max(e.key, e.extended.Load()) }

// Stored reports whether e is in a store, due or not.
func (e *Entry) Stored() bool { return e.place != nowhere }

// Extend tries to move a stored deadline later without the store. That works for an entry that
// was moved in place or added out of order, until its bucket is put in order. If it fails, use
// the store.
func (e *Entry) Extend(when int64) bool {
	extended := e.extended.Load()
	return extended != 0 && extended <= when && e.extended.CompareAndSwap(extended, when)
}

// freeze shuts out Extend, and reports whether that had moved the deadline.
func (e *Entry) freeze() (moved bool) {
	if e.extended.Load() == 0 {
		return false
	}
	extended := e.extended.Swap(0)
	moved, e.key = extended != e.key, extended
	return moved
}
