package main

import (
	"errors"
	"time"

	"github.com/tickloop/tickloop/loop"
)

type config struct {
	backend                      loop.Backend
	timers, jobs, keys, drivers  int
	duration, progress, patience time.Duration
	seed                         uint64

	// Tests put faults in through these.
	newTimer func() timer
	newIdle  func() idle
	newMap   func(*loop.Loop, func(int, keyValue)) keyMap
	wrapJob  func(loop.JobFunc) loop.JobFunc
}

func defaults() config {
	return config{
		timers: 1_000_000, jobs: 1000, keys: 50_000, drivers: 16,
		duration: time.Minute, progress: 5 * time.Second, patience: 10 * time.Second,
		newTimer: func() timer { return new(loop.Timer) },
		newIdle:  func() idle { return new(loop.Idle) },
		newMap:   newExpiryMap,
		wrapJob:  func(f loop.JobFunc) loop.JobFunc { return f },
	}
}

func (c config) validate() error {
	const month = 30 * 24 * time.Hour
	switch {
	case c.timers < 100 || c.timers > 10_000_000:
		return errors.New("-timers must be from 100 to 10000000")
	case c.jobs < 0 || c.jobs > 100_000:
		return errors.New("-jobs must be from 0 to 100000")
	case c.keys < 1 || c.keys > 100_000:
		return errors.New("-keys must be from 1 to 100000")
	case c.drivers < 1 || c.drivers > 1000:
		return errors.New("-goroutines must be from 1 to 1000")
	case min(c.duration, c.progress, c.patience) <= 0 || max(c.duration, c.progress, c.patience) > month:
		return errors.New("-duration, -progress and -patience must be above zero and at most 720h")
	}
	return nil
}
