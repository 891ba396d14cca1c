package socket

import (
	"errors"
	"sync"

	"golang.org/x/sys/unix"
)

// sendQueuePrecision is well below the 64 KiB by which a reader's window usually opens.
const sendQueuePrecision = 4 << 10

// measuring keeps one measurement from taking another's trial size for the size to restore.
var measuring sync.Mutex

// measureSendQueue returns about how much the send queue holds, for a kernel that will not say.
//
// gVisor reports an empty queue, and wakes a blocked writer only once half of the send buffer is
// free. Behind a slow reader that can take many timeouts. But poll does tell whether the queue is
// shorter than the buffer. So this searches for the largest buffer that the queue fills, and then
// restores the buffer's size.
func measureSendQueue(fd int) int {
	measuring.Lock()
	defer measuring.Unlock()
	size, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF)
	if err != nil {
		return 0
	}
	defer setSendBuffer(fd, size)
	full, roomy := 0, size
	for roomy-full > sendQueuePrecision {
		trial := (full + roomy) / 2
		setSendBuffer(fd, trial)
		if writable(fd) {
			roomy = trial
		} else {
			full = trial
		}
	}
	return full
}

// setSendBuffer asks for half the size, since the kernel doubles it. If it fails, every trial has the
// same outcome, and the queue seems not to move.
func setSendBuffer(fd, size int) {
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, size/2)
}

func writable(fd int) bool {
	fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	for {
		if _, err := unix.Poll(fds, 0); !errors.Is(err, unix.EINTR) {
			return fds[0].Revents&unix.POLLOUT != 0
		}
	}
}
