package socket

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
)

type (
	embeds  struct{ net.Conn }
	private struct {
		io.Writer
		rwc io.ReadWriteCloser
	}
	joins struct {
		net.Conn
		other net.Conn
	}
	// stream is a multiplexer's: it points to a session, which is no connection.
	stream struct {
		io.Writer
		session *struct{ conn net.Conn }
	}
	circular struct{ net.Conn }
	noRaw    struct{ net.Conn }
)

func (c *circular) NetConn() net.Conn               { return c }
func (c noRaw) NetConn() net.Conn                   { return c.Conn }
func (noRaw) SyscallConn() (syscall.RawConn, error) { return nil, errors.ErrUnsupported }

type withRaw struct{ *net.TCPConn }

func (withRaw) SyscallConn() (syscall.RawConn, error) { return nil, nil }

func TestFind(t *testing.T) {
	tcp, unix := new(net.TCPConn), new(net.UnixConn)
	pipe, _ := net.Pipe()
	loop := new(circular)
	loop.Conn = loop
	for name, test := range map[string]struct {
		in   io.Writer
		want Socket
	}{
		"bare":                  {tcp, Socket{direct, tcp}},
		"has SyscallConn":       {withRaw{tcp}, Socket{declared, withRaw{tcp}}},
		"TLS":                   {tls.Server(withRaw{tcp}, nil), Socket{declared, withRaw{tcp}}},
		"refuses SyscallConn":   {noRaw{withRaw{tcp}}, Socket{declared, withRaw{tcp}}},
		"embedded":              {embeds{tcp}, Socket{hidden, tcp}},
		"embedded twice":        {&embeds{&embeds{unix}}, Socket{hidden, unix}},
		"private":               {&private{rwc: tcp}, Socket{hidden, tcp}},
		"TLS between wrappers":  {embeds{tls.Server(embeds{tcp}, nil)}, Socket{hidden, tcp}},
		"one socket held twice": {joins{tcp, embeds{tcp}}, Socket{hidden, tcp}},
		"two sockets":           {joins{tcp, unix}, Socket{}},
		"multiplexed":           {stream{session: &struct{ conn net.Conn }{tcp}}, Socket{}},
		"a stream over UDP":     {embeds{new(net.UDPConn)}, Socket{}},
		"pipe":                  {pipe, Socket{}},
		"nil inside":            {joins{nil, (*net.TCPConn)(nil)}, Socket{}},
		"nil NetConn":           {noRaw{}, Socket{}},
		"circular":              {loop, Socket{}},
	} {
		if got := Find(test.in); got != test.want {
			t.Errorf("%s: %+v, want %+v", name, got, test.want)
		}
	}
}
