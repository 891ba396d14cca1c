package loop

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// A modelRun is one seeded sequence of actions. If it fails, it logs them with what they drew.
type modelRun struct {
	*testing.T
	rng     *rand.Rand
	history []string
}

func newModelRun(t *testing.T, seed uint64) *modelRun {
	run := &modelRun{T: t, rng: rand.New(rand.NewPCG(seed, 0))}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("seed %d:%s", seed, strings.Join(run.history, ""))
		}
	})
	return run
}

// repeat takes n random actions, and calls check after each.
func (t *modelRun) repeat(n int, actions map[string]func(*modelRun), check func(*modelRun)) {
	names := slices.Sorted(maps.Keys(actions))
	for n > 0 {
		name := names[t.rng.IntN(len(names))]
		if t.try(name, actions[name]) {
			check(t)
			n--
		}
	}
}

type skippedAction string

// skipAction abandons an action that does not apply, before it has changed anything.
func (t *modelRun) skipAction(reason string) { panic(skippedAction(reason)) }

func (t *modelRun) try(name string, action func(*modelRun)) (applied bool) {
	before := len(t.history)
	t.history = append(t.history, "\n"+name)
	defer func() {
		switch r := recover().(type) {
		case nil:
		case skippedAction:
			t.history = t.history[:before]
		default:
			panic(r)
		}
	}()
	action(t)
	return true
}

func (t *modelRun) drew(what string, value int) int {
	t.history = append(t.history, fmt.Sprintf(", %s %d", what, value))
	return value
}

// drawInt includes both bounds.
func (t *modelRun) drawInt(what string, low, high int) int {
	return t.drew(what, low+t.rng.IntN(high-low+1))
}

func (t *modelRun) drawBool(what string) bool { return t.drawInt(what, 0, 1) == 1 }

// oneOf favours the front, so that actions often meet on one subject.
func oneOf[T any](t *modelRun, what string, all []T) T {
	if len(all) == 0 {
		t.skipAction("there is no " + what)
	}
	return all[t.drew(what, min(t.rng.IntN(len(all)), t.rng.IntN(len(all))))]
}
