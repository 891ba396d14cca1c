package idleconn

import (
	"time"

	"github.com/tickloop/tickloop/loop/internal/idle"
)

// grace gives a connection back the time in which the process could not run, up to one timeout at
// once: a request may have come meanwhile, or an answer been under way.
type grace struct {
	stalls    idle.StallMark // those up to here have been given back
	checked   int64          // the time of the latest check
	extension time.Duration  // what that check granted to a connection whose timeout was over, or 0
}

// newGrace returns the grace of a timeout that starts now.
func newGrace(t *idle.Timeout) grace { return grace{stalls: t.MarkStalls()} }

// timeLeft is called by each check. It returns how much longer a connection that has been quiet
// for this long may stay so.
func (g *grace) timeLeft(t *idle.Timeout, timeout, quiet time.Duration) time.Duration {
	next := grace{stalls: t.MarkStalls(), checked: t.Engine().Now()}
	stalled := t.StalledSince(g.stalls)
	left := timeout - max(min(quiet, timeout)-stalled, 0)

	// In the same silence, the time that the process did run uses an extension up. Otherwise stalls
	// that keep coming, as in a throttled container, would keep a dead peer for ever.
	elapsed := time.Duration(next.checked - g.checked)
	if g.extension > 0 && quiet > elapsed {
		left = g.extension - max(elapsed-stalled, 0)
	}
	if quiet >= timeout {
		next.extension = max(left, 0)
	}
	*g = next
	return left
}
