package engine

import (
	"reflect"
	"runtime"
	"time"
	"unsafe"

	"github.com/tickloop/tickloop/loop/internal/deadline"
	"github.com/tickloop/tickloop/loop/internal/gotime"
)

// Behavior says what the timers of a Kind do. T's first field is the Timer.
type Behavior[T any] struct {
	// Fire is the callback.
	Fire func(owner *T)
	// Name, if set, names a running callback in errors and warnings. It is called under the
	// shard's lock.
	Name func(owner *T) string
	// Discard, if set, is called under the shard's lock for a timer that closing disarms.
	Discard func(owner *T)
	// Postpone, if set, makes the timers lazy: whenever one seems about to fire, the engine asks
	// for its true deadline, under the shard's lock. An answer that is not later changes nothing.
	Postpone func(owner *T, now int64) int64
}

// Kind is a type that begins with a Timer, registered with one engine.
//
// A Timer holds only the number of its kind. A callback or a pointer to its owner would grow a
// loop.Timer from 48 bytes of heap to 64. So ownerOf converts a *Timer to its owner's type. That is
// safe because NewKind checks that the Timer is the first field, and Bind accepts only a *T.
type Kind[T any] struct {
	flags uint8
	lazy  bool
}

// kind is a Behavior with its type erased.
type kind struct {
	fire     func(*Timer)
	name     func(*Timer) string
	discard  func(*Timer) // may be nil
	postpone func(*Timer, int64) int64
}

func ownerOf[T any](t *Timer) *T        { return (*T)(unsafe.Pointer(t)) }
func timerIn[T any](owner *T) *Timer    { return (*Timer)(unsafe.Pointer(owner)) }
func timerOf(e *deadline.Entry) *Timer  { return (*Timer)(unsafe.Pointer(e)) }
func (e *Engine) kindOf(t *Timer) *kind { return &e.kinds[t.entry.Flags>>stateBits] }

// NewKind registers a kind. Call it before Start.
func NewKind[T any](e *Engine, b Behavior[T]) Kind[T] {
	if !beginsWithTimer(reflect.TypeFor[T]()) || len(e.kinds) >= 1<<(8-stateBits) {
		panic("engine: a kind's first field must be a Timer, and there are at most 32 kinds")
	}
	k := kind{
		fire:     func(t *Timer) { b.Fire(ownerOf[T](t)) },
		name:     func(*Timer) string { return "a callback" },
		postpone: func(t *Timer, now int64) int64 { return b.Postpone(ownerOf[T](t), now) },
	}
	if b.Name != nil {
		k.name = func(t *Timer) string { return b.Name(ownerOf[T](t)) }
	}
	if b.Discard != nil {
		k.discard = func(t *Timer) { b.Discard(ownerOf[T](t)) }
	}
	e.kinds = append(e.kinds, k)
	return Kind[T]{flags: uint8(len(e.kinds)-1) << stateBits, lazy: b.Postpone != nil}
}

func beginsWithTimer(t reflect.Type) bool {
	return t == reflect.TypeFor[Timer]() || t.Kind() == reflect.Struct && t.NumField() > 0 && beginsWithTimer(t.Field(0).Type)
}

// Bind prepares the owner's timer for q, in a shard chosen by its address. The timer stays
// unarmed. Bind panics if it is pending or its callback is running.
func (k Kind[T]) Bind(owner *T, q *Queue) { k.BindShard(owner, q, shardByAddress(timerIn(owner))) }

// Start binds a timer that is new and not lazy to the shard of the caller's processor, and arms it
// for d after r, which was just read.
func (k Kind[T]) Start(owner *T, q *Queue, r gotime.Reading, d time.Duration) {
	q.start(timerIn(owner), k.flags, r, d)
}

// BindShard is Bind with the shard of this number, modulo their count.
func (k Kind[T]) BindShard(owner *T, q *Queue, number int) {
	t := timerIn(owner)
	if t.shard != nil {
		t.shard.mustBeAtRest(t)
	}
	t.shard, t.entry.Flags, t.entry.Lazy = q.shards[number&(len(q.shards)-1)], k.flags, k.lazy
}

// FuncName returns the name of a callback's function, for Behavior.Name.
func FuncName(f func()) string { return runtime.FuncForPC(reflect.ValueOf(f).Pointer()).Name() }
