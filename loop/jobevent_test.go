package loop

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"time"
)

// slowObserver records an event only once the gate is open.
func (tr *jobTrace) slowObserver(gate <-chan struct{}) Option {
	return func(c *config) error {
		err := tr.observer()(c)
		record := c.observe
		c.observe = func(e JobEvent) {
			<-gate
			record(e)
		}
		return err
	}
}

func TestJobEventsComeInOrderAndSkipsMerge(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		tr := newJobTrace()
		j := add(open(tr.observer()), time.Second, tr.work(5500*time.Millisecond))
		pass(4 * time.Second)
		tr.wantEvents(t, "skipped")
		pass(4 * time.Second)
		j.Cancel()
		pass(0)
		tr.wantEvents(t, "skipped skipped*4 finished skipped failed ended")
		events := tr.seen()
		if want := (JobEvent{RunFinished, j, events[2].Scheduled, 5500 * time.Millisecond, 1, nil}); events[2] != want {
			t.Errorf("got %+v, want %+v", events[2], want)
		}
		jobWantTime(t, "the merged skips", events[1].Scheduled, tr.at(3*time.Second))
		jobWantTime(t, "the run", events[2].Scheduled, tr.at(time.Second))
		if !errors.Is(events[5].Err, context.Canceled) {
			t.Errorf("it ended with %v", events[5].Err)
		}
	})
}

func TestJobEventsMergeWhileTheObserverIsBehind(t *testing.T) {
	jobOnBothClocks(t, func(t *testing.T, open opener, add jobAdder) {
		tr, gate := newJobTrace(), make(chan struct{})
		l := open(tr.slowObserver(gate))
		add(l, time.Second, tr.work(3500*time.Millisecond), Grace(time.Millisecond))
		for range 3 {
			jobStall(l, 2*time.Second+10*time.Millisecond)
			pass(2*time.Second + 20*time.Millisecond)
		}
		pass(4500 * time.Millisecond)
		close(gate)
		pass(0)
		tr.wantEvents(t, "missed*2 missed*4 skipped*3 finished")
	})
}

func TestJobSlowObserverLosesCountedEventsButNotTheLast(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		const jobs, rounds = 1000, 10
		tr, gate := newJobTrace(), make(chan struct{})
		l := open(tr.slowObserver(gate))
		for range jobs {
			jobMust(l.Every(time.Second, jobNothing))
		}
		pass(rounds * time.Second)
		time.AfterFunc(time.Minute, func() { close(gate) })
		jobOK(l.Shutdown(t.Context()))
		kinds := map[JobEventKind]int{}
		for _, e := range tr.seen() {
			kinds[e.Kind]++
		}
		if s := l.Stats(); s.Fired != jobs*rounds || kinds[RunFinished] != eventQueueLimit+1 ||
			uint64(kinds[RunFinished])+s.LostEvents != s.Fired || kinds[JobEnded] != jobs {
			t.Errorf("%d runs, %d events lost, delivered %v", s.Fired, s.LostEvents, kinds)
		}
	})
}

func TestJobEventsAreDeliveredAfterClose(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		tr := newJobTrace()
		l := open(tr.observer())
		jobMust(l.Every(time.Minute, func(context.Context) error { time.Sleep(time.Second); return nil }))
		pass(time.Minute)
		jobOK(l.Close())
		pass(time.Second)
		tr.wantEvents(t, "finished ended")
	})
}

func TestJobObserverMayPanicOrCallBack(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		var log logBook
		calls := 0
		l := open(log.option(), WithObserver(func(e JobEvent) {
			calls++
			switch calls {
			case 1:
				panic("boom")
			case 2:
				runtime.Goexit()
			}
			e.Job.Cancel()
		}))
		j := jobMust(l.Every(time.Second, jobNothing))
		pass(time.Minute)
		jobWantEnded(t, j, context.Canceled)
		if calls != 4 || l.Stats().Panics != 2 || log.count("the observer") != 2 {
			t.Errorf("%d calls, log %q", calls, log.String())
		}
	})
}

func TestJobEventKindOutOfRange(t *testing.T) {
	if got := JobEventKind(0).String(); got != "JobEventKind(0)" {
		t.Errorf("got %q", got)
	}
}
