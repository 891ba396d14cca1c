package idleconn_test

import (
	"sync"
	"testing"
	"time"
)

// A stall is a time in which a goroutine that wakes every few milliseconds did not run.
type stall struct {
	end    time.Time
	length time.Duration
}

// shortestStall is less than the shortest that the loop gives back to its connections.
const shortestStall = 15 * time.Millisecond

var heartbeat struct {
	sync.Mutex
	latest time.Time
	stalls []stall
}

func beat() {
	heartbeat.Lock()
	defer heartbeat.Unlock()
	now := time.Now()
	if gap := now.Sub(heartbeat.latest); gap > shortestStall {
		heartbeat.stalls = append(heartbeat.stalls, stall{now, gap})
	}
	heartbeat.latest = now
}

// watchForStalls records them until t ends.
func watchForStalls(t *testing.T) {
	heartbeat.Lock()
	heartbeat.latest = time.Now()
	heartbeat.Unlock()
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(shortestStall / 3) {
			beat()
		}
	}()
}

// stalledSince returns how long the process has been stalled since start. That includes a stall
// which had just ended, as a connection's timeout may have been running through it.
func stalledSince(start time.Time) (total time.Duration) {
	beat()
	heartbeat.Lock()
	defer heartbeat.Unlock()
	for _, s := range heartbeat.stalls {
		if start.Sub(s.end) < shortestStall {
			total += s.length
		}
	}
	return total
}
