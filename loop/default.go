package loop

import (
	"errors"
	"math"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

var errDefaultLoop = errors.New("loop: the Default loop is shared and cannot be closed; make your own with New")

var (
	processLoop = sync.OnceValue(newDefault)

	// Nothing says when a bubble ends, so the map must not keep a bubble's loop alive.
	bubbleLoopsMu sync.Mutex
	bubbleLoops   = make(map[string]weak.Pointer[Loop]) // by gotime.Bubble
)

// Default returns the loop that a program and its libraries share. It starts at first use, with
// the default options, and takes [Wheel] if [Epoll] cannot be had for any reason. Its Close and
// Shutdown return an error and change nothing. With nothing pending it soon holds no goroutine.
//
// Each testing/synctest bubble has a default loop of its own, which follows the bubble's clock and
// needs no closing. It is collected after the bubble has ended.
func Default() *Loop {
	bubble := gotime.Bubble()
	if bubble == "" {
		return processLoop()
	}
	return bubbleLoop(bubble)
}

func bubbleLoop(bubble string) *Loop {
	bubbleLoopsMu.Lock()
	defer bubbleLoopsMu.Unlock()
	if l := bubbleLoops[bubble].Value(); l != nil {
		return l
	}
	l := newDefault()
	bubbleLoops[bubble] = weak.Make(l)
	// A bubble keeps its Go timers alive until it ends. This one never fires, and keeps the loop alive too.
	time.AfterFunc(math.MaxInt64, func() { runtime.KeepAlive(l) })
	runtime.AddCleanup(l, forgetBubble, bubble)
	return l
}

func forgetBubble(bubble string) {
	bubbleLoopsMu.Lock()
	defer bubbleLoopsMu.Unlock()
	if bubbleLoops[bubble].Value() == nil {
		delete(bubbleLoops, bubble)
	}
}

// asResident configures a loop that is never closed: see engine.Config.
func asResident(c *config) error {
	c.Resident = true
	return nil
}

func newDefault() *Loop {
	l, _ := New(asResident) // cannot fail: a resident engine falls back to Wheel
	return l
}
