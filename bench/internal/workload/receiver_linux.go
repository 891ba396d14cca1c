package workload

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// receivePackets reports its address, and once ended is closed, how many packets came.
//
// It stands for another machine, so it must cost the sender nothing. It keeps out of Go's poller and
// reads once a millisecond: woken for each of 50,000 packets a second, it would take the sender's core.
func receivePackets(ended <-chan struct{}, results *json.Encoder) error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, 4<<20) // a smaller one loses more packets
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return err
	}
	name, err := unix.Getsockname(fd)
	if err != nil {
		return err
	}
	if err := results.Encode(fmt.Sprint("127.0.0.1:", name.(*unix.SockaddrInet4).Port)); err != nil {
		return err
	}
	received, packet := 0, make([]byte, packetSize)
	for last := false; !last; {
		select {
		case <-ended:
			last = true
		case <-time.After(time.Millisecond):
		}
		for _, err = unix.Read(fd, packet); err == nil; _, err = unix.Read(fd, packet) {
			received++
		}
		if !errors.Is(err, unix.EAGAIN) {
			return err
		}
	}
	return results.Encode(received)
}
