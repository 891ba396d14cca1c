package expiry_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

// A ledger follows each value into and out of a map that goroutines fight over. The ttls are about
// as long as the gaps between calls.
type ledger struct {
	t *testing.T
	m *expiry.Map[int, *token]
	// ending is set before the map is closed. Then nobody knows whether Set kept its value.
	ending                        atomic.Bool
	outstanding, expired, removed atomic.Int64
}

type token struct {
	key       int
	notBefore time.Time
	left      atomic.Int32
	settled   atomic.Bool // no longer counted in outstanding
}

// No ttl is shorter than this, so no Reset brings a deadline before notBefore.
const shortestTTL = 20 * time.Microsecond

func newLedger(t *testing.T, l *loop.Loop) *ledger {
	g := &ledger{t: t}
	g.m = expiry.New(l, func(key int, v *token) {
		if early := time.Until(v.notBefore); early > 0 {
			t.Errorf("expired %v early", early)
		}
		if current, _ := g.m.Get(key); current == v {
			t.Error("Get found a value that has expired")
		}
		g.leave(key, v, &g.expired)
	})
	return g
}

func (g *ledger) leave(key int, v *token, way *atomic.Int64) {
	if n := v.left.Add(1); n != 1 || key != v.key {
		g.t.Errorf("a value of key %d left %d times, as key %d", v.key, n, key)
	}
	way.Add(1)
	g.settle(v)
}

func (g *ledger) settle(v *token) {
	if !v.settled.Swap(true) {
		g.outstanding.Add(-1)
	}
}

// call makes one random call.
func (g *ledger) call(rng *rand.Rand, keys int) {
	key, ttl := rng.IntN(keys), shortestTTL+time.Duration(rng.Int64N(1<<rng.IntN(21)))
	v := &token{key: key, notBefore: time.Now().Add(shortestTTL)}
	g.outstanding.Add(1)
	var (
		old             *token
		stored, removed bool
	)
	switch rng.IntN(10) {
	case 0:
		old, removed = g.m.Set(key, v, ttl)
		stored = !g.ending.Load()
	case 1:
		_, found := g.m.GetOrSet(key, v, ttl)
		stored = !found && !g.ending.Load()
	case 2, 3, 4:
		stored = g.m.Add(key, v, ttl, rng.IntN(2)*keys/4) == nil
	case 5:
		v.notBefore = time.Time{} // it may inherit a deadline
		g.m.Update(key, ttl, func(current *token, found bool) *token {
			old, removed = current, found
			return v
		})
		stored = !g.ending.Load()
	case 6:
		g.m.Refresh(key, ttl)
	case 7:
		if left, ok := g.m.TTL(key); ok && left <= 0 {
			g.t.Errorf("a live key has %v left", left)
		}
	case 8:
		old, removed = g.m.Delete(key)
	case 9:
		old, removed = g.m.DeleteIf(key, func(*token) bool { return ttl%2 == 0 })
	}
	if removed {
		g.leave(key, old, &g.removed)
	}
	if !stored {
		g.settle(v)
	}
}

func (g *ledger) fight(group *sync.WaitGroup, seed uint64, keys, steps int) {
	for goroutine := range uint64(4) {
		group.Go(func() {
			rng := rand.New(rand.NewPCG(goroutine, seed))
			for range steps {
				g.call(rng, keys)
			}
		})
	}
}

func (g *ledger) drain() {
	g.ending.Store(true)
	for key, v := range g.m.Drain() {
		g.leave(key, v, &g.removed)
	}
}

func (g *ledger) awaitAllLeft() {
	eventually(g.t, "every value has left", func() bool { return g.outstanding.Load() == 0 })
}

func TestEachValueLeavesExactlyOnce(t *testing.T) {
	eachBackend(t, func(t *testing.T, l *loop.Loop) {
		g := newLedger(t, l)
		var group sync.WaitGroup
		g.fight(&group, 0, 400, unlessShort(50000, 5000))
		group.Wait()
		g.awaitAllLeft()
		if g.expired.Load() == 0 || g.removed.Load() == 0 || g.m.Len() != 0 {
			t.Errorf("%d expired, %d removed, Len %d", g.expired.Load(), g.removed.Load(), g.m.Len())
		}
		eventually(t, "the timer has stopped", func() bool { return l.Stats().Pending == 0 })
	})
}

func TestEachValueLeavesExactlyOnceWhileTheMapEnds(t *testing.T) {
	shutDown := func(g *ledger, l *loop.Loop) {
		if err := l.Shutdown(context.Background()); err != nil {
			g.t.Error(err)
		}
	}
	drain := func(g *ledger, _ *loop.Loop) { g.drain() }
	closeMap := func(g *ledger, _ *loop.Loop) {
		g.ending.Store(true)
		g.m.Close()
	}
	for name, c := range map[string]struct {
		together    []func(*ledger, *loop.Loop)
		dropsValues bool
	}{
		"two Drains":         {together: []func(*ledger, *loop.Loop){drain, drain}},
		"Shutdown":           {together: []func(*ledger, *loop.Loop){shutDown}},
		"Shutdown and Drain": {together: []func(*ledger, *loop.Loop){shutDown, drain}},
		"the loop's Close":   {together: []func(*ledger, *loop.Loop){func(_ *ledger, l *loop.Loop) { l.Close() }}},
		"Close and the rest": {together: []func(*ledger, *loop.Loop){closeMap, drain, shutDown}, dropsValues: true},
	} {
		t.Run(name, func(t *testing.T) {
			eachBackend(t, func(t *testing.T, model *loop.Loop) {
				for seed := range uint64(unlessShort(20, 2)) {
					l := newLoop(t, loop.WithBackend(model.Backend()))
					g := newLedger(t, l)
					var group sync.WaitGroup
					g.fight(&group, seed, 10<<(seed%8), 1000)
					rng := rand.New(rand.NewPCG(seed, 9))
					for range 1000 {
						g.call(rng, 400)
					}
					for _, end := range c.together {
						group.Go(func() { end(g, l) })
					}
					group.Wait()
					g.drain()
					if !c.dropsValues {
						g.awaitAllLeft()
					}
					if err := g.m.Add(0, nil, time.Hour, 0); !errors.Is(err, expiry.ErrClosed) || g.m.Len() != 0 {
						t.Fatalf("at the end, Add = %v and Len = %d", err, g.m.Len())
					}
					l.Close()
				}
			})
		})
	}
}
