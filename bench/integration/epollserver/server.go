//go:build linux

// Package epollserver is an echo server on an epoll set of its own. Its idle timeouts are a
// local.Queue, and need no goroutine or lock.
package epollserver

import (
	"errors"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tickloop/tickloop/loop/local"
)

type conn struct {
	fd      int
	unsent  []byte // while there is any, the connection is watched for writing, not reading
	timeout local.Timer[*conn]
}

type server struct {
	epoll, listener int
	conns           map[int]*conn
	buffer          []byte

	timeout  time.Duration
	timeouts *local.Queue[*conn]
}

// Serve echoes on ln's connections, and drops each that is idle for timeout. It returns once the
// descriptor stop, such as the read end of a pipe, becomes readable or is hung up.
func Serve(ln *net.TCPListener, timeout time.Duration, stop int) error {
	listener, err := ln.File()
	if err != nil {
		return err
	}
	defer listener.Close()
	timeouts := local.New[*conn]()
	defer timeouts.Close()
	alarm, err := timeouts.Fd()
	if err != nil {
		return err
	}
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return fmt.Errorf("epoll_create1: %w", err)
	}
	defer unix.Close(epoll)

	s := &server{
		epoll: epoll, listener: int(listener.Fd()), conns: map[int]*conn{}, buffer: make([]byte, 64<<10),
		timeout: timeout, timeouts: timeouts,
	}
	defer func() {
		for _, c := range s.conns {
			s.drop(c)
		}
	}()
	if err := unix.SetNonblock(s.listener, true); err != nil {
		return fmt.Errorf("fcntl: %w", err)
	}
	for _, fd := range []int{s.listener, alarm, stop} {
		if err := s.watch(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN); err != nil {
			return fmt.Errorf("epoll_ctl: %w", err)
		}
	}
	return s.run(stop)
}

func (s *server) run(stop int) error {
	events := make([]unix.EpollEvent, 256)
	for {
		n, err := unix.EpollWait(s.epoll, events, -1)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return fmt.Errorf("epoll_wait: %w", err)
		}
		for _, event := range events[:n] {
			switch fd := int(event.Fd); {
			case fd == stop:
				return nil
			case fd == s.listener:
				if err := s.accept(); err != nil {
					return err
				}
			case s.conns[fd] != nil:
				s.echo(s.conns[fd])
			}
		}
		// Last, so that no event of this batch is for a dropped connection.
		for t := range s.timeouts.Due(time.Now()) {
			s.drop(t.Value)
		}
	}
}

func (s *server) accept() error {
	fd, _, err := unix.Accept4(s.listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ECONNABORTED) {
		return nil
	} else if err != nil {
		return fmt.Errorf("accept: %w", err)
	}
	c := &conn{fd: fd}
	c.timeout.Value = c
	s.conns[fd] = c
	s.timeouts.Reset(&c.timeout, s.timeout)
	if s.watch(unix.EPOLL_CTL_ADD, fd, unix.EPOLLIN) != nil {
		s.drop(c)
	}
	return nil
}

// echo makes what progress it can on c, and drops it when it has ended or failed.
func (s *server) echo(c *conn) {
	data, wasBlocked := c.unsent, len(c.unsent) > 0
	if !wasBlocked {
		n, err := unix.Read(c.fd, s.buffer)
		if n <= 0 {
			if !errors.Is(err, unix.EAGAIN) {
				s.drop(c)
			}
			return
		}
		data = s.buffer[:n]
	}
	s.timeouts.Reset(&c.timeout, s.timeout)
	n, err := unix.Write(c.fd, data)
	if errors.Is(err, unix.EAGAIN) {
		n, err = 0, nil
	}
	if err == nil {
		c.unsent = append([]byte(nil), data[n:]...)
		if blocked := len(c.unsent) > 0; blocked && !wasBlocked {
			err = s.watch(unix.EPOLL_CTL_MOD, c.fd, unix.EPOLLOUT)
		} else if wasBlocked && !blocked {
			err = s.watch(unix.EPOLL_CTL_MOD, c.fd, unix.EPOLLIN)
		}
	}
	if err != nil {
		s.drop(c)
	}
}

func (s *server) watch(op, fd int, events uint32) error {
	return unix.EpollCtl(s.epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(fd)})
}

func (s *server) drop(c *conn) {
	s.timeouts.Stop(&c.timeout)
	delete(s.conns, c.fd)
	// Closing alone would leave it in the set while a forked child has a copy.
	_ = s.watch(unix.EPOLL_CTL_DEL, c.fd, 0)
	_ = unix.Close(c.fd)
}
