//go:build !nosqlite

package agreement

import (
	"context"
	sqldriver "database/sql/driver"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"modernc.org/sqlite"

	"github.com/tickloop/tickloop/loop"
)

// wallClock is the clock of both drivers. It is fake time, and so far ahead of it.
type wallClock struct{ ahead atomic.Int64 }

func (c *wallClock) skew() time.Duration { return time.Duration(c.ahead.Load()) }

func (c *wallClock) now() time.Time { return time.Now().Add(c.skew()).UTC() }

// option gives a loop this clock, to be read once a second. Package loop has no such option, and
// the parameter of an Option is a type that only reflection can name from here.
func (c *wallClock) option() loop.Option {
	return reflect.MakeFunc(reflect.TypeFor[loop.Option](), func(args []reflect.Value) []reflect.Value {
		config := args[0].Elem()
		config.FieldByName("WallNow").Set(reflect.ValueOf(c.now))
		config.FieldByName("PollInBubble").SetBool(true)
		return []reflect.Value{reflect.Zero(reflect.TypeFor[error]())}
	}).Interface().(loop.Option)
}

// database is SQLite in memory. It is its own connector and driver, so that it can have the method
// by which package durable lets a driver shift the database's clock.
type database struct {
	sqlite sqlite.Driver
	clock  *wallClock
}

func (d *database) Open(name string) (sqldriver.Conn, error)        { return d.sqlite.Open(name) }
func (d *database) Connect(context.Context) (sqldriver.Conn, error) { return d.Open(":memory:") }
func (d *database) Driver() sqldriver.Driver                        { return d }
func (d *database) ClockSkew() time.Duration                        { return d.clock.skew() }

const (
	day            = 24 * time.Hour
	longestTrigger = 25 * time.Second // a trigger with an end has no time after so long
)

// wrongClock sets the clock ahead, plays a few steps, and sets it right again.
func (m *model) wrongClock() {
	m.clockSteps++ // so that no jump lands where an earlier one did
	ahead := []time.Duration{3 * time.Hour, 60 * day}[m.rng.IntN(2)] + time.Duration(m.clockSteps)*time.Hour/2
	if m.beganAhead {
		// The job cannot tell which clock was wrong, and takes a jump to where it began for a correction.
		ahead = 3*time.Hour - time.Duration(m.clockSteps)*5*time.Minute
	}
	m.setClock(ahead)
	for range m.rng.IntN(4) {
		m.step()
	}
	m.setClock(0)
}

// mayRestart leaves out the two restarts for which one checkpoint is too little, as docs/jobs.md says.
// The job believes a checkpoint that is less than a day ahead, and forgets what it ran before its time.
func (m *model) mayRestart() bool {
	return (m.clock.skew() == 0 || m.clock.skew() > day) && time.Now().After(m.ranEarlyUntil)
}

// setClock gives both drivers a second to see the step. They must then agree, unless the job was busy.
// A stored job has only the wall clock, so the step also changes its lease and its wait for a retry.
// Then neither driver may repeat a call, and they must agree again once their runs are over.
func (m *model) setClock(ahead time.Duration) {
	waitFor(950 * time.Millisecond)
	m.compare()
	busy := isBusy(m.memory.status())
	if ahead > 0 && m.trigger.Next(m.clock.now().Add(longestTrigger)).IsZero() {
		if busy && !m.followsOneOff() {
			// A stored job takes the jump for a long run, and skips the last occurrences. A job in memory
			// makes them up. They would differ again when the clock comes to those.
			return
		}
		m.ranEarlyUntil = m.clock.now().Add(longestTrigger)
	}
	m.note("the clock is ahead by", ahead)
	m.clock.ahead.Store(int64(ahead))
	waitFor(900 * time.Millisecond)
	if busy {
		calls, storedCalls := m.converge()
		for _, c := range slices.Concat(calls, storedCalls) {
			if m.done[c.scheduled] && !m.followsOneOff() || c == m.latest {
				m.Fatalf("the run for %v was repeated", c.scheduled)
			}
		}
	}
	m.compare()
}
