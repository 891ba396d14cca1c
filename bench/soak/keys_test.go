package main

import (
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// hastyMap ignores the ttl of a Set.
type hastyMap struct{ keyMap }

func (m hastyMap) Set(key int, v keyValue, _ time.Duration) (keyValue, bool) {
	return m.keyMap.Set(key, v, 0)
}

func TestFaultyMapsAreCaught(t *testing.T) {
	expiring := func(times int) func(*loop.Loop, func(int, keyValue)) keyMap {
		var calls atomic.Int64
		return func(l *loop.Loop, expired func(int, keyValue)) keyMap {
			return newExpiryMap(l, func(key int, v keyValue) {
				if calls.Add(1) != 3 {
					expired(key, v)
					return
				}
				for range times {
					expired(key, v)
				}
			})
		}
	}
	for want, newMap := range map[fault]func(*loop.Loop, func(int, keyValue)) keyMap{
		lost:    expiring(0),
		doubled: expiring(2),
		early:   func(l *loop.Loop, expired func(int, keyValue)) keyMap { return hastyMap{newExpiryMap(l, expired)} },
	} {
		c := small()
		c.timers, c.jobs, c.newMap = 100, 0, newMap
		if want == lost {
			c.patience = time.Second
		}
		var v violation
		if err := run(t.Context(), c, io.Discard); !errors.As(err, &v) || v.fault != want {
			t.Errorf("run returned %v, want a fault of %q", err, want)
		}
	}
}
