package poller

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/wakeup"
)

// budgeted is the portable poller, with a wake-up from the process's budget for its Go timer.
type budgeted struct {
	portable
	request wakeup.Request
}

// NewBudgeted returns a Poller that is precise as far as package wakeup's budget allows. It holds
// no goroutine, and no descriptor of its own.
func NewBudgeted(wake func()) Poller { return &budgeted{portable: portable{stoppedTimer(wake), wake}} }

func (p *budgeted) Arm(delay time.Duration, _ bool) error {
	p.timer.Reset(delay)
	p.request.After(delay)
	return nil
}

func (p *budgeted) Disarm() {
	p.timer.Stop()
	p.request.Cancel()
}
