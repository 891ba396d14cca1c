package jobstate

import (
	"hash/maphash"
	"math/rand/v2"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// longestResume bounds how far back a grid starts, which keeps its arithmetic within a Duration.
const longestResume = 100 * 365 * 24 * time.Hour

// grid is the trigger of Every. Place k, from 1, is k periods after start. The spread moves each
// place by up to reach, which gives an occurrence. Two neighbours may pass each other. They are then
// numbered in order of time, and each is still within reach of the place with its number.
type grid struct {
	start     time.Duration // since Epoch
	period    time.Duration
	reach     time.Duration // the largest move, less than period
	firstMove time.Duration // random, and with start the seed of the other moves
}

var hashSeed = maphash.MakeSeed()

func reachOf(period time.Duration, spread float64) time.Duration {
	return min(time.Duration(spread*float64(period)), period-1)
}

// newGrid counts periods from since, or from now if that is zero or in the future. A checkpoint is
// a place, so the spread can put it up to one reach ahead of the clock.
func newGrid(period time.Duration, spread float64, now *Now, since time.Time) *grid {
	g := &grid{period: period, reach: reachOf(period, spread)}
	ago := now.toWall(now.Steady, true).Sub(since.Round(0))
	if since.IsZero() || ago < -g.reach {
		ago = 0
	}
	ago = min(ago, longestResume)
	g.start = now.Steady.Sub(Epoch) - ago

	// The first move is drawn from the part of its range that is still ahead. Otherwise a program
	// that restarts often would run at the earliest of many draws.
	least := -g.reach
	if ago > period-g.reach && ago-period <= g.reach {
		least = ago - period
	}
	g.firstMove = least + time.Duration(rand.Uint64N(uint64(g.reach-least)+1))
	return g
}

// Period returns the period of a trigger that Look.StartEvery made, and otherwise zero.
func Period(t trigger.Trigger) time.Duration {
	if g, ok := t.(*grid); ok {
		return g.period
	}
	return 0
}

func (g *grid) first() time.Time { return g.Next(g.place(0).Add(-g.reach)) }

// place returns the time k periods after the start. It adds the last period separately, since k
// periods may be one more than fit in a Duration.
func (g *grid) place(k int64) time.Time {
	return Epoch.Add(g.start).Add(time.Duration(k-1) * g.period).Add(g.period)
}

func (g *grid) move(k int64) time.Duration {
	if g.reach == 0 || k == 1 {
		return g.firstMove
	}
	random := maphash.Comparable(hashSeed, [3]int64{int64(g.start), int64(g.firstMove), k})
	return time.Duration(random%(2*uint64(g.reach)+1)) - g.reach
}

// periodsTo returns how many places are not after t.
func (g *grid) periodsTo(t time.Time) int64 {
	return max(int64(t.Sub(Epoch.Add(g.start))/g.period), 0)
}

// Next takes the earliest of the occurrences that can land just after the given time.
func (g *grid) Next(after time.Time) (next time.Time) {
	k := g.periodsTo(after)
	for place := g.place(k); ; k++ {
		if t := place.Add(g.move(k)); k > 0 && t.After(after) && (next.IsZero() || t.Before(next)) {
			next = t
		}
		place = place.Add(g.period)
		if !next.IsZero() && !place.Add(-g.reach).Before(next) {
			return next
		}
	}
}

// count returns how many occurrences are not after t. Only those of the two places around t can
// be on either side of it.
func (g *grid) count(t time.Time) int64 {
	k := g.periodsTo(t)
	if g.reach == 0 {
		return k
	}
	n := k
	if k > 0 && g.place(k).Add(g.move(k)).After(t) {
		n--
	}
	if !g.place(k + 1).Add(g.move(k + 1)).After(t) {
		n++
	}
	return n
}

// nth returns the occurrence that is kth in order of time.
func (g *grid) nth(k int64) time.Time {
	place := g.place(k)
	t := earlier(place.Add(g.move(k)), place.Add(g.period).Add(g.move(k+1)))
	if k > 1 {
		t = later(t, place.Add(-g.period).Add(g.move(k-1)))
	}
	return t
}

// afterDelay is the next time under FixedDelay, for a run that ended at end.
func (g *grid) afterDelay(end time.Time) time.Time {
	return end.Add(g.period).Add(g.move(end.UnixNano()))
}
