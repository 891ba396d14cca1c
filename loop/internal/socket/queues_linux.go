package socket

import (
	"time"

	"golang.org/x/sys/unix"
)

// Queues asks the kernel. Whatever fails, as on a closed socket, there is no queue to wait for.
func (s Socket) Queues() (q Queues) {
	if s.conn == nil {
		return Queues{}
	}
	if raw, err := s.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { q = queuesOf(int(fd)) })
	}
	return q
}

func queuesOf(fd int) Queues {
	unread, _ := unix.IoctlGetUint32(fd, unix.SIOCINQ)
	unacked, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	q := Queues{Unread: int(unread), Unacked: int(unacked)}
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		// For UDP, SIOCINQ measures the first datagram alone. SO_MEMINFO starts with the memory
		// that all of them take.
		memory, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_MEMINFO)
		q.Unread = max(q.Unread, memory)
		return q
	}
	if q.Counted = info.Segs_in > 0; q.Counted {
		q.Received, q.Acked = info.Bytes_received, info.Bytes_acked
		q.SinceReceived = time.Duration(info.Last_data_recv) * time.Millisecond
		q.SinceSent = time.Duration(info.Last_data_sent) * time.Millisecond
	}
	return q
}
