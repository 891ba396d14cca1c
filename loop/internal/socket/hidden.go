package socket

import (
	"io"
	"net"
	"reflect"
	"syscall"
)

var (
	streamType   = reflect.TypeFor[io.ReadWriteCloser]()
	tcpConnType  = reflect.TypeFor[*net.TCPConn]()
	unixConnType = reflect.TypeFor[*net.UnixConn]()
)

// findHidden looks for the one TCP or Unix socket in the fields of a wrapper that has no method to
// return it. Without the socket, a slow reader would be closed as idle, and a large WebSocket message
// would be split. Wrappers such as that of x/net/websocket keep it in a private field, and offer no
// other way to it. This is the only code that reads another package's private fields, and it never
// writes them.
//
// It reads only fields whose type can Read, Write and Close. Wrappers set those once, while their
// other fields may be changing. That rule also keeps it out of a multiplexer's shared session.
func findHidden(wrapper io.Writer) Socket {
	s := search{budget: maxLayers}
	s.visit(reflect.ValueOf(wrapper))
	if s.found == nil || s.ambiguous {
		return Socket{}
	}
	return Socket{hidden, s.found}
}

type search struct {
	found     syscall.Conn
	ambiguous bool
	budget    int // structs that may still be entered
}

func (s *search) visit(v reflect.Value) {
	switch v.Kind() {
	case reflect.Interface:
		s.visit(v.Elem())
	case reflect.Pointer:
		// Value.Interface refuses unexported fields. These conversions keep the pointer's type.
		switch {
		case v.IsNil():
		case v.Type() == tcpConnType:
			s.add((*net.TCPConn)(v.UnsafePointer()))
		case v.Type() == unixConnType:
			s.add((*net.UnixConn)(v.UnsafePointer()))
		default:
			s.visit(v.Elem())
		}
	case reflect.Struct:
		s.budget--
		if s.budget < 0 {
			return
		}
		for i := range v.NumField() {
			if field := v.Field(i); field.Type().Implements(streamType) {
				s.visit(field)
			}
		}
	}
}

func (s *search) add(conn syscall.Conn) {
	s.ambiguous = s.ambiguous || s.found != nil && s.found != conn
	s.found = conn
}
