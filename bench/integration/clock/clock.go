// Package clock is a clockwork clock on package timers. Pass Clock{} in place of
// clockwork.NewRealClock(); tests keep their fake clock.
package clock

import (
	"time"

	"github.com/jonboulle/clockwork"

	"github.com/tickloop/tickloop/loop/timers"
)

// Clock implements [clockwork.Clock].
type Clock struct{}

// Now is [time.Now].
func (Clock) Now() time.Time { return time.Now() }

// Since is [time.Since].
func (Clock) Since(t time.Time) time.Duration { return time.Since(t) }

// Until is [time.Until].
func (Clock) Until(t time.Time) time.Duration { return time.Until(t) }

// Sleep is [timers.Sleep].
func (Clock) Sleep(d time.Duration) { timers.Sleep(d) }

// After is [timers.After].
func (Clock) After(d time.Duration) <-chan time.Time { return timers.After(d) }

// NewTicker is [timers.NewTicker].
func (Clock) NewTicker(d time.Duration) clockwork.Ticker { return ticker{timers.NewTicker(d)} }

// NewTimer is [timers.NewTimer].
func (Clock) NewTimer(d time.Duration) clockwork.Timer { return timer{timers.NewTimer(d)} }

// AfterFunc is [timers.AfterFunc].
func (Clock) AfterFunc(d time.Duration, f func()) clockwork.Timer {
	return timer{timers.AfterFunc(d, f)}
}

type timer struct{ *timers.Timer }

func (t timer) Chan() <-chan time.Time { return t.C }

type ticker struct{ *timers.Ticker }

func (t ticker) Chan() <-chan time.Time { return t.C }
