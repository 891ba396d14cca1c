package poller

import (
	"errors"
	"time"
)

// portable is one Go timer, which testing/synctest can drive.
type portable struct{ timer *time.Timer }

// NewPortable returns a Poller that works everywhere, as precisely as Go's own timers.
func NewPortable(wake func()) Poller { return portable{stoppedTimer(wake)} }

func (p portable) Arm(delay time.Duration, _ bool) error {
	p.timer.Reset(delay)
	return nil
}

func (p portable) Disarm()                 { p.timer.Stop() }
func (portable) MaxEarly() time.Duration   { return 0 }
func (portable) WatchWall(time.Time) error { return errors.ErrUnsupported }
func (portable) Wait() (Source, error)     { return 0, nil }
func (portable) NeedsWaiter() bool         { return false }

func (p portable) Close() error {
	p.Disarm()
	return nil
}
