package main

import (
	"context"
	"errors"
	"io"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
)

func small() config {
	c := defaults()
	c.timers, c.jobs, c.drivers, c.seed = 6000, 40, 4, 1
	c.duration, c.progress, c.patience = 500*time.Millisecond, 100*time.Millisecond, 30*time.Second
	return c
}

func TestSoundEnginePasses(t *testing.T) {
	for _, backend := range []loop.Backend{loop.Auto, loop.Wheel} {
		c := small()
		c.backend = backend
		var out strings.Builder
		if err := run(t.Context(), c, &out); err != nil {
			t.Fatalf("%v: %v\n%s", backend, err, &out)
		}
		if !regexp.MustCompile(`(?s)Checked [1-9]\d+ armings.*Checked [1-9]\d+ values that expired.*PASS`).MatchString(out.String()) {
			t.Errorf("%v printed:\n%s", backend, &out)
		}
	}
}

func TestInterruptStillBalancesTheBooks(t *testing.T) {
	c := small()
	c.duration = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if err := run(ctx, c, io.Discard); err != nil {
		t.Fatal(err)
	}
}

// rarely is true once in a thousand calls, so that a fault has to be found among sound armings.
type rarely struct{ calls atomic.Int64 }

func (r *rarely) now() bool { return r.calls.Add(1)%1000 == 0 }

// faultyTimer is a real timer whose Reset and callback can be tampered with.
type faultyTimer struct {
	loop.Timer
	handler loop.Handler
	reset   func(t *loop.Timer, d time.Duration) bool
	fire    func(h loop.Handler)
}

func (f *faultyTimer) Init(l *loop.Loop, h loop.Handler, opts ...loop.TimerOption) {
	f.handler = h
	f.Timer.Init(l, f, opts...)
}

func (f *faultyTimer) Reset(d time.Duration) bool { return f.reset(&f.Timer, d) }
func (f *faultyTimer) OnTimer(*loop.Timer)        { f.fire(f.handler) }

func fireOnce(h loop.Handler) { h.OnTimer(nil) }

func faultyReset(reset func(*loop.Timer, time.Duration) bool) func(*config) {
	var fault rarely
	sometimes := func(t *loop.Timer, d time.Duration) bool {
		if fault.now() {
			return reset(t, d)
		}
		return t.Reset(d)
	}
	return func(c *config) {
		c.newTimer = func() timer { return &faultyTimer{reset: sometimes, fire: fireOnce} }
	}
}

func faultyFire(fire func(loop.Handler)) func(*config) {
	var fault rarely
	sometimes := func(h loop.Handler) {
		if fault.now() {
			fire(h)
		} else {
			fireOnce(h)
		}
	}
	return func(c *config) {
		c.newTimer = func() timer { return &faultyTimer{reset: (*loop.Timer).Reset, fire: sometimes} }
	}
}

func faultyJob(run func(context.Context, loop.JobFunc) error) func(*config) {
	return func(c *config) {
		c.wrapJob = func(f loop.JobFunc) loop.JobFunc {
			return func(ctx context.Context) error { return run(ctx, f) }
		}
	}
}

type boastfulTimer struct{ loop.Timer }

func (b *boastfulTimer) Stop() bool {
	b.Timer.Stop()
	return true
}

type deafIdle struct{ loop.Idle }

func (*deafIdle) Touch() {}

func TestFaultyEngineIsCaught(t *testing.T) {
	for name, test := range map[string]struct {
		want   fault
		inject func(*config)
	}{
		"delay cut short":  {early, faultyReset(func(t *loop.Timer, d time.Duration) bool { return t.Reset(d / 2) })},
		"arming dropped":   {lost, faultyReset(func(t *loop.Timer, _ time.Duration) bool { return t.Stop() })},
		"callback dropped": {lost, faultyFire(func(loop.Handler) {})},
		"Stop always true": {doubled, func(c *config) { c.newTimer = func() timer { return new(boastfulTimer) } }},
		"touch ignored":    {early, func(c *config) { c.newIdle = func() idle { return new(deafIdle) } }},
		"callback panics": {failed, func(c *config) {
			c.newTimer = func() timer {
				return &faultyTimer{reset: (*loop.Timer).Reset, fire: func(h loop.Handler) { fireOnce(h); panic("fault") }}
			}
		}},
		"occurrence repeated": {doubled, faultyJob(func(ctx context.Context, f loop.JobFunc) error {
			return errors.Join(f(ctx), f(ctx))
		})},
	} {
		t.Run(name, func(t *testing.T) {
			c := small()
			c.duration = time.Minute // a violation ends it
			test.inject(&c)
			wantFault(t, run(t.Context(), c, io.Discard), test.want)
		})
	}
}

// A timer that says it is pending and never fires keeps its books straight, so only time finds it.
func TestSilenceIsCaught(t *testing.T) {
	for name, inject := range map[string]func(*config){
		"timer": faultyReset(func(t *loop.Timer, _ time.Duration) bool { return t.Reset(time.Hour) }),
		"job":   faultyJob(func(context.Context, loop.JobFunc) error { return nil }),
	} {
		t.Run(name, func(t *testing.T) {
			c := small()
			c.duration, c.patience = time.Minute, 300*time.Millisecond
			inject(&c)
			wantFault(t, run(t.Context(), c, io.Discard), lost)
		})
	}
}

func TestLeakIsCaught(t *testing.T) {
	var (
		mu    sync.Mutex
		files []*os.File
		heap  [][]byte
	)
	for name, leak := range map[string]func(t *testing.T){
		"heap": func(*testing.T) { heap = append(heap, make([]byte, 1<<20)) },
		"goroutines": func(t *testing.T) {
			for range 16 {
				go func() { <-t.Context().Done() }()
			}
		},
		"descriptors": func(*testing.T) {
			if file, err := os.Open(os.DevNull); err == nil {
				files = append(files, file)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "descriptors" && runtime.GOOS != "linux" {
				t.Skip("needs /dev/fd")
			}
			c := small()
			c.duration = time.Minute
			faultyJob(func(ctx context.Context, f loop.JobFunc) error {
				mu.Lock()
				leak(t)
				mu.Unlock()
				return f(ctx)
			})(&c)
			err := run(t.Context(), c, io.Discard)
			wantFault(t, err, leaked)
			if !strings.Contains(err.Error(), name) {
				t.Errorf("got %v, want a leak of %s", err, name)
			}
			mu.Lock()
			defer mu.Unlock()
			for _, file := range files {
				file.Close()
			}
			files, heap = nil, nil
		})
	}
}

func wantFault(t *testing.T, err error, want fault) {
	t.Helper()
	if got := new(violation); !errors.As(err, got) || got.fault != want {
		t.Fatalf("got %v, want a violation of the kind %q", err, want)
	}
}
