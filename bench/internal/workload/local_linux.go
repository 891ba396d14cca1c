package workload

import (
	"errors"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tickloop/tickloop/loop/local"
)

// ByDescriptor is the [Signal] of poll(2) on Fd. It yields now and again, as docs/pacing.md advises.
func ByDescriptor(q *local.Queue[int]) (func() error, error) {
	fd, err := q.Fd()
	watched := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	yielded := time.Now()
	return func() error {
		if time.Since(yielded) > 8*time.Millisecond {
			runtime.Gosched()
			yielded = time.Now()
		}
		if _, err := unix.Poll(watched, -1); !errors.Is(err, unix.EINTR) {
			return err
		}
		return nil
	}, err
}
