package timerfd_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tickloop/tickloop/timerfd"
)

// A periodic timer that also counts time in suspend.
func Example() {
	t, err := timerfd.New(timerfd.Boottime)
	if err != nil {
		log.Fatal(err)
	}
	defer t.Close()

	if err := t.Arm(time.Millisecond, time.Millisecond); err != nil {
		log.Fatal(err)
	}
	for periods := uint64(0); periods < 5; {
		n, err := t.Wait(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		periods += n // more than one if this loop fell behind
	}
	fmt.Println("five periods have passed")
	// Output: five periods have passed
}

// Waiting for a date, whatever happens to the wall clock meanwhile.
func ExampleTimer_ArmWall() {
	t, err := timerfd.New(timerfd.Realtime)
	if err != nil {
		log.Fatal(err)
	}
	defer t.Close()

	when := time.Now().Add(2 * time.Millisecond)
	for {
		err = t.ArmWall(when, 0)
		if err == nil {
			_, err = t.Wait(context.Background())
		}
		if !errors.Is(err, timerfd.ErrClockSet) {
			break
		}
		// The clock was set: this is the place to work out the date again.
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("it is time")
	// Output: it is time
}

// A timer in the caller's own epoll set.
func ExampleTimer_Fd() {
	t, err := timerfd.New(timerfd.Monotonic)
	if err != nil {
		log.Fatal(err)
	}
	defer t.Close()

	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		log.Fatal(err)
	}
	defer unix.Close(epoll)
	interest := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(t.Fd())}
	if err := unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, t.Fd(), &interest); err != nil {
		log.Fatal(err)
	}

	if err := t.Arm(time.Millisecond, 0); err != nil {
		log.Fatal(err)
	}
	events := make([]unix.EpollEvent, 8)
	var expiries uint64
	for expiries == 0 {
		// Go's own signals interrupt epoll_wait.
		if _, err := unix.EpollWait(epoll, events, -1); err != nil && !errors.Is(err, unix.EINTR) {
			log.Fatal(err)
		}
		expiries, err = t.Read()
		if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("expiries:", expiries)
	// Output: expiries: 1
}
