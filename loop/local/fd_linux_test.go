package local_test

import (
	"errors"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tickloop/tickloop/loop/local"
)

func mustFd(t *testing.T, q *local.Queue[int]) int {
	fd, err := q.Fd()
	if err != nil {
		t.Fatal(err)
	}
	return fd
}

func epollWaiter(events uint32) func(*testing.T, *local.Queue[int]) waiter {
	return func(t *testing.T, q *local.Queue[int]) waiter {
		epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { unix.Close(epoll) })
		if err := unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, mustFd(t, q), &unix.EpollEvent{Events: events}); err != nil {
			t.Fatal(err)
		}
		return func(limit time.Duration) bool {
			for {
				n, err := unix.EpollWait(epoll, make([]unix.EpollEvent, 1), int(limit.Milliseconds()))
				if !errors.Is(err, unix.EINTR) {
					return n == 1
				}
			}
		}
	}
}

func TestFd(t *testing.T)              { testSignal(t, epollWaiter(unix.EPOLLIN)) }
func TestFdEdgeTriggered(t *testing.T) { testSignal(t, epollWaiter(unix.EPOLLIN|unix.EPOLLET)) }

// The test sets the descriptor itself. Any system call of the queue's would undo that.
func TestLaterDeadlinesMakeNoSystemCall(t *testing.T) {
	q, timers := newQueue(t), make([]local.Timer[int], 100)
	fd := mustFd(t, q)
	q.Reset(&timers[0], time.Hour)
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: unix.Timespec{Sec: 1e6}}, nil); err != nil {
		t.Fatal(err)
	}
	untouched := func() bool {
		var left unix.ItimerSpec
		return unix.TimerfdGettime(fd, &left) == nil && left.Value.Sec > 9e5
	}
	for i := range 1000 {
		q.Reset(&timers[i%100], 3*time.Hour-time.Duration(i)*time.Second)
		q.Stop(&timers[i*7%100])
		takeDue(q, time.Now())
	}
	if !untouched() {
		t.Error("later deadlines set the descriptor")
	}
	q.Reset(&timers[0], time.Minute)
	if untouched() {
		t.Error("an earlier deadline did not set the descriptor")
	}
}

func TestCloseReleasesTheDescriptor(t *testing.T) {
	q := newQueue(t)
	fd := mustFd(t, q)
	if again := mustFd(t, q); again != fd {
		t.Errorf("Fd is %d, and then %d", fd, again)
	}
	q.Close()
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); !errors.Is(err, unix.EBADF) {
		t.Errorf("fcntl after Close: %v", err)
	}
}
