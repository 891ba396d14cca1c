package nap

import (
	"context"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tickloop/tickloop/timerfd"
)

// stretched is a sleep so long that no noise can explain it.
const stretched = 20 * time.Second

func needNaps(t *testing.T) {
	if new(gauge).load().processors == 0 {
		t.Skip("this Go has no scheduler metrics")
	}
	previous := runtime.GOMAXPROCS(2)
	t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
}

func TestSignalEndsAStretchAndTheTimerSlackIsRestored(t *testing.T) {
	needNaps(t)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const slack = 123_456
	setTimerSlack(slack)
	defer setTimerSlack(0)

	// The collector cannot finish without stopping this goroutine.
	collected := make(chan struct{})
	go func() {
		runtime.GC()
		close(collected)
	}()
	start := time.Now()
	for done := false; !done; {
		if err := new(realSystem).sleep(stretched); err != nil || time.Since(start) >= stretched {
			t.Fatalf("the sleep held up a collection for %v; error %v", time.Since(start), err)
		}
		select {
		case <-collected:
			done = true
		default:
		}
	}
	if got, err := unix.PrctlRetInt(unix.PR_GET_TIMERSLACK, 0, 0, 0, 0); got != slack {
		t.Errorf("the thread's timer slack is %d, want %d; error %v", got, slack, err)
	}
}

// tryNap naps for d if it can, and otherwise parks.
func tryNap(d time.Duration) (napped bool) {
	left := For(d)
	time.Sleep(left)
	return left <= 0
}

// eventually is for outcomes that a loaded machine can spoil, but never fake.
func eventually(t *testing.T, what string, try func() bool) {
	t.Helper()
	for giveUp := time.Now().Add(stretched); !try(); {
		if time.Now().After(giveUp) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func TestIdleProcessNapsAndNeverEndsOneEarly(t *testing.T) {
	needNaps(t)
	naps := 0
	eventually(t, "100 naps", func() bool {
		d, start := time.Duration(1+naps*7)*us, time.Now()
		if tryNap(d) {
			naps++
		}
		if took := time.Since(start); took < d {
			t.Fatalf("a wait of %v took %v", d, took)
		}
		return naps == 100
	})
}

func TestNoNapWithOneProcessor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	s := new(recordingSystem)
	n := &napper{system: s}
	for range 20 {
		s.waitFor(n, 200*us)
	}
	if naps := s.stretches.Load(); naps > 0 {
		t.Errorf("%d naps", naps)
	}
}

// recordingSystem is the real system, and counts the stretches of sleep.
type recordingSystem struct {
	realSystem
	asleep, overlaps, stretches atomic.Int64
}

func (s *recordingSystem) sleep(d time.Duration) error {
	s.stretches.Add(1)
	if s.asleep.Add(1) > 1 {
		s.overlaps.Add(1)
	}
	defer s.asleep.Add(-1)
	return s.realSystem.sleep(d)
}

func (s *recordingSystem) waitFor(n *napper, d time.Duration) {
	end := s.now() + int64(d)
	n.until(s.now(), end)
	time.Sleep(time.Duration(end - s.now()))
}

func TestAThousandSleepersSeldomNapAndNeverTogether(t *testing.T) {
	needNaps(t)
	const sleepers, waits = 1000, 10
	s := new(recordingSystem)
	n := &napper{system: s}
	var group sync.WaitGroup
	for range sleepers {
		group.Go(func() {
			for range waits {
				s.waitFor(n, 200*us)
			}
		})
	}
	group.Wait()
	if s.overlaps.Load() > 0 || s.stretches.Load() > sleepers*waits/10 {
		t.Errorf("%d naps, of which %d overlapped another", s.stretches.Load(), s.overlaps.Load())
	}
}

// A goroutine that a descriptor has woken runs on the thread that was in Go's poller. If it then
// naps and sends no other thread there, sockets and timers wait for the runtime's
// monitor, which looks every 10 ms.
func TestSocketsAndTimersAreServedDuringNaps(t *testing.T) {
	needNaps(t)
	wake, err := timerfd.New(timerfd.Monotonic) // an event from outside the process, as a packet is
	if err != nil {
		t.Fatal(err)
	}
	defer wake.Close()
	socket, peer := udpPair(t)
	const mostNaps = 15 // 3 ms
	for name, start := range map[string]func(served func()) (trigger func()){
		"socket": func(served func()) func() {
			go func() {
				_, _ = socket.Read(make([]byte, 1)) // closing it ends the test too
				served()
			}()
			return func() { send(t, peer) }
		},
		"timer": func(served func()) func() {
			time.AfterFunc(2300*us, served)
			return func() {}
		},
	} {
		inARow := 0
		eventually(t, "a "+name+" to be served during naps, ten times in a row", func() bool {
			var served atomic.Bool
			time.Sleep(maxPause / 8)
			trigger := start(func() { served.Store(true) })
			if err := wake.Arm(time.Millisecond, 0); err != nil {
				t.Fatal(err)
			}
			if _, err := wake.Wait(t.Context()); err != nil {
				t.Fatal(err)
			}
			napped := tryNap(200 * us)
			trigger()
			naps := 0
			for ; !served.Load(); naps++ {
				napped = tryNap(200*us) && napped
			}
			switch {
			case naps > mostNaps:
				inARow = 0
			case napped:
				inARow++
			}
			return inARow == 10
		})
	}
}

// The thread that wakes a locked goroutine leaves Go's poller. If a third processor is idle, the
// runtime sends no other there, and the next event would wait for the next probe.
func TestLockedGoroutineIsServedDuringNaps(t *testing.T) {
	needNaps(t)
	// Any pending timer can hide the fault, even that of go test's timeout. A child process has none.
	const variable = "NAP_TEST_CHILD"
	if os.Getenv(variable) == "" {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), variable+"=1", "GORACE=atexit_sleep_ms=0")
		if out, err := child.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	runtime.GOMAXPROCS(4)
	event, err := timerfd.New(timerfd.Monotonic)
	if err != nil {
		t.Fatal(err)
	}
	defer event.Close()
	var served atomic.Int32
	var reader sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	defer reader.Wait()
	defer cancel()
	reader.Go(func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for _, err := event.Wait(ctx); err == nil; _, err = event.Wait(ctx) {
			served.Add(1)
		}
	})

	// Probes and parking would hide the fault at times, so these stretches go on without either.
	s := new(systemWithoutProbes)
	n := &napper{system: s}
	stretch := func() {
		n.keepWatched(load{}, s.now())
		if err := s.sleep(200 * us); err != nil {
			t.Fatal(err)
		}
	}
	eventually(t, "eight events in a row to be served within three stretches", func() bool {
		for range 8 {
			stretch() // the reader parks
			before := served.Load()
			if err := event.Arm(100*us, 0); err != nil {
				t.Fatal(err)
			}
			for i := 0; served.Load() == before; i++ {
				if i == 3 {
					return false
				}
				stretch()
			}
		}
		return true
	})
}

type systemWithoutProbes struct{ realSystem }

func (*systemWithoutProbes) probe() {}

func udpPair(t *testing.T) (receiver, sender net.Conn) {
	listener, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	sender, err = net.Dial("udp", listener.LocalAddr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { sender.Close() })
	return listener, sender
}

func send(t *testing.T, c net.Conn) {
	if _, err := c.Write([]byte{0}); err != nil {
		t.Error(err)
	}
}
