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
// It never goes by addresses. Those of a multiplexed stream belong to a shared socket, those of a
// PROXY header are the peer's to choose, and asking for them can block until that header comes.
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

// standard reports whether v's type is declared in this package of the standard library. That
// admits the unexported types in which io.Copy hands over a TCPConn or a File. It leaves out
// other types that embed one: they may have a Read or Write of their own.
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
