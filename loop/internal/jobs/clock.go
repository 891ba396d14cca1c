package jobs

import (
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/internal/engine"
	"github.com/tickloop/tickloop/loop/internal/jobstate"
)

// longestDoubt is how long a job whose trigger ran out in a forward step of the wall clock waits for
// that step to be undone, before it ends.
const longestDoubt = 24 * time.Hour

// clock reads the engine's steady clock and the wall clock together, and notices steps.
type clock struct {
	engine  *engine.Engine
	setting atomic.Pointer[clockSetting]
}

// clockSetting is how the wall clock is set. It changes only at a step, so the scheduled times of a
// job with a period are exactly a period apart.
type clockSetting struct {
	origin     time.Time     // when the engine started, by the wall clock
	trusted    time.Time     // origin before the forward steps that are in doubt
	doubtUntil time.Duration // by the engine's clock
}

func (c *clock) init(e *engine.Engine) {
	c.engine = e
	c.setting.Store(&clockSetting{origin: e.Base()})
}

func (c *clock) read(now *jobstate.Now) {
	const tolerance = 50 * time.Millisecond // more than the wall clock's own tick on any system
	elapsed, wall, set := time.Duration(c.engine.Now()), c.engine.WallNow().Round(0), c.setting.Load()
	if age := wall.Sub(set.origin); age < elapsed-tolerance || age > elapsed+tolerance {
		// The goroutine may only have been held up between the two clocks.
		if after := time.Duration(c.engine.Now()); age < elapsed-tolerance || age > after+tolerance {
			set = set.steppedTo(wall.Add(-after), after)
			c.setting.Store(set)
		}
	}
	*now = jobstate.Now{Wall: wall, Steady: jobstate.Epoch.Add(elapsed), Origin: set.origin}
	if set.doubtUntil > elapsed {
		now.Doubt, now.Unjumped = set.doubtUntil-elapsed, set.trusted.Add(elapsed)
	}
}

// steppedTo returns the setting after a step. A forward step of two hours is in doubt for two hours:
// if it is undone later than that, the occurrences that it stepped over are past in any case.
func (s *clockSetting) steppedTo(origin time.Time, elapsed time.Duration) *clockSetting {
	trusted := s.origin.Round(0)
	if s.doubtUntil > elapsed {
		trusted = s.trusted
	}
	return &clockSetting{origin: origin, trusted: trusted, doubtUntil: elapsed + min(max(origin.Sub(trusted), 0), longestDoubt)}
}
