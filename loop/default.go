package loop

import (
	"errors"
	"sync"

	"github.com/tickloop/tickloop/loop/internal/gotime"
)

var errDefaultLoop = errors.New("loop: the Default loop is shared and cannot be closed; make your own with New")

var (
	processLoop = sync.OnceValue(newDefault)

	bubbleLoopsMu sync.Mutex
	bubbleLoops   map[string]*Loop // by gotime.Bubble; nothing says when a bubble ends
)

// Default returns the loop that a program and its libraries share. It starts at first use, with
// the default options, and takes [Wheel] if [Epoll] cannot be had for any reason. Its Close and
// Shutdown return an error and change nothing. With nothing pending it soon holds no goroutine.
//
// Each testing/synctest bubble has a default loop of its own, which follows the bubble's clock and
// needs no closing.
func Default() *Loop {
	bubble := gotime.Bubble()
	if bubble == "" {
		return processLoop()
	}
	bubbleLoopsMu.Lock()
	defer bubbleLoopsMu.Unlock()
	if bubbleLoops[bubble] == nil {
		if bubbleLoops == nil {
			bubbleLoops = make(map[string]*Loop)
		}
		bubbleLoops[bubble] = newDefault()
	}
	return bubbleLoops[bubble]
}

func asResident(c *config) error {
	c.Resident = true
	return nil
}

func newDefault() *Loop {
	l, _ := New(asResident) // a resident engine on Auto has no way to fail
	return l
}
