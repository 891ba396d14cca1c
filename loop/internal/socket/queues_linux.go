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

// maxReadings is reached only on a socket that moves every few microseconds.
const maxReadings = 32

// queuesOf returns lengths and totals that belong together. They take separate system calls, and a
// packet between those would pass for a read or a write by someone who shares the socket.
func queuesOf(fd int) Queues {
	q := readQueues(fd)
	if !q.Counted || q.Unread == 0 && q.Unacked == 0 {
		return q
	}
	for range maxReadings {
		before := q
		if q = readQueues(fd); q.Received == before.Received && q.Acked == before.Acked {
			break
		}
	}
	return q
}

func readQueues(fd int) Queues {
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
