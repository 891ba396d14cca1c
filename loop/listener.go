package loop

import (
	"net"
	"time"
)

// IdleListener wraps ln so that each connection it accepts is closed after timeout without progress.
// Accept returns a [*Conn], or with [Unwrapped] the connection of ln itself. Put the listener beneath
// TLS, so that net/http still sees a *tls.Conn:
//
//	server.ServeTLS(l.IdleListener(ln, time.Minute), certFile, keyFile)
//
// Closing the listener leaves its connections and their timeouts alone. Once the loop is closed
// it goes on accepting, with no timeout.
func (l *Loop) IdleListener(ln net.Listener, timeout time.Duration, opts ...ConnOption) net.Listener {
	if ln == nil {
		panic("loop: IdleListener with a nil net.Listener")
	}
	return &idleListener{Listener: ln, loop: l, timeout: timeout, options: mergeConnOptions(opts)}
}

type idleListener struct {
	net.Listener
	loop    *Loop
	timeout time.Duration
	options ConnOption
}

func (ln *idleListener) Accept() (net.Conn, error) {
	c, err := ln.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if ln.options.unwrapped && ln.loop.conns.Watch(c, ln.timeout, ln.options.config(nil)) {
		return c, nil
	}
	return ln.loop.IdleConn(c, ln.timeout, ln.options), nil
}
