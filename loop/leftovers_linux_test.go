package loop

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// Jobs, observers and connections have goroutines and a wall-clock watch that plain timers never start.
func TestNothingOutlivesALoopThatUsedEveryFeature(t *testing.T) {
	for name, end := range waysToEndALoop {
		t.Run(name, func(t *testing.T) {
			inRealTime(t, func(t *testing.T, open opener) {
				goroutines, descriptors := runtime.NumGoroutine(), loopDescriptors(t)
				for range 20 { // more than could be hidden by those of earlier tests ending
					heard := make(chan struct{}, 1)
					l := open(WithObserver(func(JobEvent) {
						select {
						case heard <- struct{}{}:
						default:
						}
					}))
					useEveryFeature(t, l)
					receive(t, "an event", heard)
					if err := end(l); err != nil {
						t.Fatal(err)
					}
				}
				eventually(t, "the goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
				if left := loopDescriptors(t) - descriptors; left > 0 {
					t.Errorf("%d descriptors are left", left)
				}
			})
		})
	}
}

func useEveryFeature(t *testing.T, l *Loop) {
	work := func(context.Context) error { return nil }
	jobMust(l.Schedule(jobCron("@yearly"), work))
	jobMust(l.Every(time.Millisecond, work, Timeout(time.Hour), InGroup(NewGroup(1)), AfterRun(func(JobEvent) {})))
	once := jobMust(l.Schedule(trigger.At(time.Now().Add(time.Millisecond)), work))
	l.IdleFunc(time.Hour, doNothing)
	idlePipe(t, l, time.Hour)
	receive(t, "a tick", l.NewTicker(time.Millisecond).C)
	if err := l.Sleep(t.Context(), 100*time.Microsecond); err != nil {
		t.Fatal(err)
	}
	receive(t, "the one-off", once.Done())
}
