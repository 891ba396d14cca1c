package workload

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/tickloop/tickloop/loop/local"
)

// ByDescriptor is the [Signal] of poll(2) on Fd.
func ByDescriptor(q *local.Queue[int]) (func() error, error) {
	fd, err := q.Fd()
	watched := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
	return func() error {
		if _, err := unix.Poll(watched, -1); !errors.Is(err, unix.EINTR) {
			return err
		}
		return nil
	}, err
}
