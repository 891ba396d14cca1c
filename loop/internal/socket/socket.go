// Package socket finds the socket beneath a connection, asks the kernel whether its bytes move,
// and copies between descriptors inside the kernel. It knows no timer.
package socket

import (
	"io"
	"net"
	"reflect"
	"syscall"
)

// Socket is the socket beneath a connection. The zero Socket stands for none.
type Socket struct {
	reach reach
	conn  syscall.Conn
}

// reach is how a socket was found.
type reach uint8

const (
	direct   reach = iota + 1 // the connection is one of package net's own
	declared                  // wrappers hand it out, by SyscallConn or NetConn
	hidden                    // a wrapper holds it in a field, and may share it with others
)

// maxLayers ends a search among wrappers that refer to each other.
const maxLayers = 32

// Find returns the socket beneath v, which is a connection or anything else that is copied to.
//
// It never looks at addresses. A multiplexed stream has those of a shared socket. With the PROXY
// protocol the peer chooses them, and asking for them blocks until its header has come.
func Find(v io.Writer) Socket {
	if conn, ok := standard(v, "net"); ok {
		return Socket{direct, conn}
	}
	for range maxLayers {
		if conn, ok := v.(syscall.Conn); ok {
			if _, err := conn.SyscallConn(); err == nil {
				return Socket{declared, conn}
			}
		}
		wrapper, ok := v.(interface{ NetConn() net.Conn })
		if !ok {
			break
		}
		v = wrapper.NetConn()
	}
	return findHidden(v)
}

// standard reports whether v's type is declared in pkg, a package of the standard library. A type
// switch would miss the unexported types in which io.Copy passes on a TCPConn or a File. Types from
// elsewhere that embed one are refused, since they may have a Read or Write of their own.
func standard[T any](v T, pkg string) (syscall.Conn, bool) {
	conn, ok := any(v).(syscall.Conn)
	if !ok {
		return nil, false
	}
	t := reflect.TypeOf(conn)
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return conn, t.PkgPath() == pkg
}

// Conn returns the connection that holds the descriptor, or nil.
func (s Socket) Conn() syscall.Conn { return s.conn }

// control calls f with the descriptor, unless the socket is closed. Package net keeps the descriptor
// open meanwhile, so f never gets a number that has been reused.
func (s Socket) control(f func(fd int)) {
	if s.conn == nil {
		return
	}
	if raw, err := s.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}

// Open reports whether there is a socket that has not been closed. It makes no system call.
func (s Socket) Open() (open bool) {
	s.control(func(int) { open = true })
	return open
}

// Hidden reports whether the socket was found in a wrapper's fields.
func (s Socket) Hidden() bool { return s.reach == hidden }

// Direct reports whether the connection is the socket itself, with no wrapper.
func (s Socket) Direct() bool { return s.reach == direct }

// KeepsMessages reports whether each write is known to be one message. That is not known of a
// wrapper around a UDP socket, which may make a stream of it.
func (s Socket) KeepsMessages() bool {
	conn, ok := s.conn.(net.Conn)
	if !ok {
		return false
	}
	switch addr := conn.LocalAddr().(type) {
	case *net.UnixAddr:
		return addr != nil && addr.Net != "unix"
	case *net.UDPAddr, *net.IPAddr:
		return s.reach == direct
	default:
		return false
	}
}
