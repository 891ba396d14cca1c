package poller

import (
	"errors"
	"time"

	"github.com/tickloop/tickloop/loop/internal/yieldsync"
)

// portable is one Go timer, which testing/synctest can drive.
type portable struct {
	timer *time.Timer
	wake  func()
}

// NewPortable returns a Poller that works everywhere, as precisely as Go's own timers.
func NewPortable(wake func()) Poller { return portable{stoppedTimer(wake), wake} }

func (p portable) Arm(delay time.Duration, _ bool) error {
	if delay > 0 {
		p.timer.Reset(delay)
	} else {
		// In a bubble, two timers armed for zero at once crash Go 1.26's race detector.
		p.timer.Stop()
		yieldsync.Go(p.wake)
	}
	return nil
}

func (p portable) Disarm()                 { p.timer.Stop() }
func (portable) MaxEarly() time.Duration   { return 0 }
func (portable) WatchWall(time.Time) error { return errors.ErrUnsupported }
func (portable) Wait() (Source, error)     { return 0, nil }
func (portable) NeedsWaiter() bool         { return false }
func (portable) Vacant() bool              { return false }

func (p portable) Close() error {
	p.Disarm()
	return nil
}
