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

// findHidden looks for the one TCP or Unix socket that a wrapper holds, as netutil.LimitListener's
// and x/net/websocket's connections do. It reads only fields that are declared as something to
// read, write and close: those are set once, while the others may be changing. That also keeps it
// out of the session which the streams of a multiplexer point to.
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
		if s.budget--; s.budget < 0 {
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
