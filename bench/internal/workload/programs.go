package workload

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/time/rate"

	"github.com/tickloop/tickloop/bench/integration/ratelimit"
	"github.com/tickloop/tickloop/loop/timers"
)

// A ReusedTimer makes a channel timer, and returns its channel and its Reset.
type ReusedTimer func() (c <-chan time.Time, reset func(time.Duration) bool)

// TimersTimer is the [ReusedTimer] of package timers.
func TimersTimer() (<-chan time.Time, func(time.Duration) bool) {
	t := timers.NewTimer(time.Hour)
	return t.C, t.Reset
}

// StdTimer is the [ReusedTimer] of package time.
func StdTimer() (<-chan time.Time, func(time.Duration) bool) {
	t := time.NewTimer(time.Hour)
	return t.C, t.Reset
}

// Janitor measures a goroutine that waits for its next deadline and then drops all that are due, as
// a cache does. The deadlines are gap apart, for span.
func Janitor(timer ReusedTimer, gap, span time.Duration) Func {
	return func(env Env) (Sample, error) {
		fired, reset := timer()
		deadlines, start := make([]time.Time, span/gap), time.Now()
		for i := range deadlines {
			deadlines[i] = start.Add(time.Duration(i+1) * gap)
		}
		return env.measure(func() (int, error) {
			for left := deadlines; len(left) > 0; {
				reset(time.Until(left[0]))
				<-fired
				now := time.Now()
				if now.Before(left[0]) {
					return 0, fmt.Errorf("the timer fired %v early", left[0].Sub(now))
				}
				for len(left) > 0 && !left[0].After(now) {
					left = left[1:]
				}
			}
			return len(deadlines), nil
		})
	}
}

// Limit is the metric of the rate that a limiter allows.
const Limit = "limit"

// RateLimited measures the rate that one goroutine reaches under a golang.org/x/time/rate limiter
// with a burst of 1. It waits by the manual's recipe, or else with the limiter's own Wait.
func RateLimited(byRecipe bool, perSecond int, span time.Duration) Func {
	return func(env Env) (Sample, error) {
		limiter := rate.NewLimiter(rate.Limit(perSecond), 1)
		limiter.Allow()
		wait := limiter.Wait
		if byRecipe {
			wait = func(ctx context.Context) error { return ratelimit.Wait(ctx, limiter) }
		}
		s, err := env.measure(func() (events int, err error) {
			for start := time.Now(); err == nil && time.Since(start) < span; events++ {
				err = wait(context.Background())
			}
			return events, err
		})
		if err != nil {
			return nil, err
		}
		s[Throughput], s[Limit] = float64(time.Second)/s[Wall], float64(perSecond)
		return s, nil
	}
}

var (
	//go:embed testdata/ttlcache/main.go
	ttlcacheMain []byte
	//go:embed testdata/kcp/main.go
	kcpMain []byte
	//go:embed testdata/kcpsched/timedsched.go
	kcpOnLocal []byte
)

// TTLCacheExpiry measures the module ttlcache, moved to package timers if rewritten, while keys
// expire evenly over span.
func TTLCacheExpiry(rewritten bool, keys int, span time.Duration) Func {
	return inModule("github.com/jellydator/ttlcache/v3@v3.4.1", ttlcacheMain, keys, span, func(dir string) error {
		if !rewritten {
			return nil
		}
		return useTimers(dir, ".", "cache.go")
	})
}

// IdleKCPSessions measures the module kcp-go for span, while it keeps sessions that send nothing.
// With onLocal, the scheduler of their updates is replaced by one on package local.
func IdleKCPSessions(onLocal bool, sessions int, span time.Duration) Func {
	return inModule("github.com/xtaci/kcp-go/v5@v5.7.6", kcpMain, sessions, span, func(dir string) error {
		if !onLocal {
			return nil
		}
		return os.WriteFile(filepath.Join(dir, "timedsched.go"), kcpOnLocal, 0o666)
	})
}

// inModule changes a copy of a public module, adds a program to it, and runs that. The program
// takes the flags -n and -span, and prints the CPU time and elapsed time that it measured.
func inModule(module string, main []byte, n int, span time.Duration, change func(dir string) error) Func {
	return func(Env) (Sample, error) {
		dir, err := os.MkdirTemp("", "tickloop-module-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		if err := copyModule(dir, module); err != nil {
			return nil, err
		}
		if err := change(dir); err != nil {
			return nil, err
		}
		if err := os.Mkdir(filepath.Join(dir, "measure"), 0o777); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(dir, "measure", "main.go"), main, 0o666); err != nil {
			return nil, err
		}
		program, err := buildProgram(dir, "./measure")
		if err != nil {
			return nil, err
		}
		cmd := exec.Command(program, fmt.Sprint("-n=", n), fmt.Sprint("-span=", span))
		cmd.Stderr = os.Stderr
		out, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", module, err)
		}
		var used struct{ CPU, Wall float64 }
		if err := json.Unmarshal(out, &used); err != nil {
			return nil, err
		}
		return Sample{Cores: used.CPU / used.Wall}, nil
	}
}
