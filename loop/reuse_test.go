package loop

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestTimerMayBeReusedAfterStopWait(t *testing.T) {
	inBothTimes(t, func(t *testing.T, open opener) {
		loops, started := []*Loop{open(), open()}, make(chan int, 1)
		var timer Timer
		for round := range 500 {
			if round%3 == 0 {
				timer = Timer{}
			}
			timer.Init(loops[round%2], handlerFunc(func(timer *Timer) {
				started <- round
				runtime.Gosched()
				timer.Reset(time.Hour)
			}))
			timer.Reset(0)
			if got := receive(t, "the callback", started); got != round {
				t.Fatalf("round %d ran the handler of round %d", round, got)
			}
			if stopped, err := timer.StopWait(t.Context()); !stopped || err != nil {
				t.Fatalf("StopWait = %v, %v; want true, nil", stopped, err)
			}
		}
	})
}

func TestZeroTimerIsUnarmed(t *testing.T) {
	var timer Timer
	if stopped, err := timer.StopWait(t.Context()); stopped || err != nil || timer.Stop() || !timer.When().IsZero() {
		t.Errorf("a zero Timer seems to be pending: StopWait = %v, %v", stopped, err)
	}
}

func TestMisuseOfATimerPanicsWithAClearMessage(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l, w := open(), newStopwatch()
		pending := l.AfterFunc(time.Second, w.record)
		active, _ := blockCallback(t, l)
		for _, c := range []struct {
			misuse func()
			want   string
		}{
			{func() { new(Timer).Reset(0) }, "call Init first"},
			{func() { new(Timer).ResetAt(time.Now()) }, "call Init first"},
			{func() { pending.Init(l, w) }, "call StopWait first"},
			{func() { active.Init(l, w) }, "call StopWait first"},
			{func() { new(Timer).Init(nil, w) }, "nil Loop"},
			{func() { new(Timer).Init(l, nil) }, "Handler"},
			{func() { l.AfterFunc(0, nil) }, "nil function"},
		} {
			if got := panicMessage(c.misuse); !strings.Contains(got, c.want) {
				t.Errorf("panic = %q, want one that says %q", got, c.want)
			}
		}
		pass(time.Hour)
		w.want(t, time.Second)
	})
}

func TestVetReportsACopiedTimer(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	t.Parallel()
	if err := exec.Command("go", "list", "./testdata/copied").Run(); err != nil {
		t.Skipf("cannot run go here: %v", err)
	}
	out, err := exec.Command("go", "vet", "./testdata/copied").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "copies lock value") || !strings.Contains(string(out), "loop.Timer") {
		t.Errorf("go vet: %v\n%s", err, out)
	}
}
