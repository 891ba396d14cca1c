package socket

import (
	"time"

	"golang.org/x/sys/unix"
)

// Queues asks the kernel. On any failure, as on a closed socket, the queues are empty.
func (s Socket) Queues() (q Queues) {
	s.control(func(fd int) { q = queuesOf(fd) })
	return q
}

// ProbeQueues is Queues, but measures the send queue itself if the kernel reports only zeros. That
// takes some twenty system calls, and ends the kernel's tuning of the send buffer. So it is for a
// connection that would otherwise be taken for idle.
func (s Socket) ProbeQueues() Queues {
	q := s.Queues()
	if q.blank {
		s.control(func(fd int) { q.Unacked = measureSendQueue(fd) })
	}
	return q
}

// ShowsAllTraffic reports whether Queues alone tells when the connection last moved data.
func (s Socket) ShowsAllTraffic() (shows bool) {
	if s.Hidden() {
		return false // the traffic may be that of another stream
	}
	s.control(func(fd int) {
		// For Multipath TCP, TCP_INFO describes only the first of the paths.
		protocol, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PROTOCOL)
		info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		shows = protocol == unix.IPPROTO_TCP && err == nil && withTCPInfo(Queues{}, info).Counted
	})
	return shows
}

// maxReadings is reached only on a socket that moves every few microseconds.
const maxReadings = 32

// queuesOf reads the queues until two readings agree. The lengths and the totals take separate system
// calls, and a packet that came between them would look like a read or a write by the process.
func queuesOf(fd int) Queues {
	q := readQueues(fd)
	if !q.Counted || q.Unread == 0 && q.Unacked == 0 {
		return q
	}
	for range maxReadings {
		before := q
		q = readQueues(fd)
		if q.Received == before.Received && q.Acked == before.Acked {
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
	return withTCPInfo(q, info)
}

func withTCPInfo(q Queues, info *unix.TCPInfo) Queues {
	// Every connection has received a segment, in its handshake. Linux before 4.2 does not count
	// them, but does fill in the times.
	if info.Segs_in == 0 {
		q.blank = q.Unacked == 0 && info.Last_data_sent == 0 && info.Last_data_recv == 0
		return q
	}
	q.Counted = true
	q.Received, q.Acked = info.Bytes_received, info.Bytes_acked
	q.SinceReceived = time.Duration(info.Last_data_recv) * time.Millisecond
	q.SinceSent = time.Duration(info.Last_data_sent) * time.Millisecond
	return q
}
