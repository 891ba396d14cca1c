package idleconn

import (
	"errors"
	"fmt"
	"syscall"
)

// CloseWrite shuts down the writing side of the connection inside.
func (c *Conn) CloseWrite() error {
	return c.control(func() error {
		half, ok := c.inner.(interface{ CloseWrite() error })
		if !ok {
			return c.lacks("CloseWrite")
		}
		return half.CloseWrite()
	})
}

// SetOption calls set on the connection inside, or else on the socket beneath it, whichever is
// an S. If neither is, it does nothing: servers take an error here for a broken listener.
func SetOption[S, V any](c *Conn, set func(S, V) error, value V) error {
	return c.control(func() error {
		if setter, ok := c.inner.(S); ok {
			return set(setter, value)
		}
		if setter, ok := c.socket.Conn().(S); ok {
			return set(setter, value)
		}
		return nil
	})
}

// SyscallConn returns the raw connection of the one inside. It never reaches beneath a wrapper
// that has none: bytes written there would bypass its TLS or framing.
func (c *Conn) SyscallConn() (syscall.RawConn, error) {
	var raw syscall.RawConn
	err := c.control(func() (err error) {
		inner, ok := c.inner.(syscall.Conn)
		if !ok {
			return c.lacks("SyscallConn")
		}
		raw, err = inner.SyscallConn()
		return err
	})
	if err != nil {
		return nil, err
	}
	return rawConn{c, raw}, nil
}

// rawConn makes raw calls fail with idleError after expiry. It also hides the type of package net's
// RawConn, which os.File would recognise and write to directly, bypassing ReadFrom. Raw calls are no
// progress: a liveness probe moves no bytes, and the kernel shows the bytes that other calls move.
type rawConn struct {
	c   *Conn
	raw syscall.RawConn
}

func (r rawConn) Control(f func(fd uintptr)) error {
	return r.c.control(func() error { return r.raw.Control(f) })
}

func (r rawConn) Read(f func(fd uintptr) bool) error {
	return r.c.control(func() error { return r.raw.Read(f) })
}

func (r rawConn) Write(f func(fd uintptr) bool) error {
	defer r.c.lockWriter().unlock()
	return r.c.control(func() error { return r.raw.Write(f) })
}

// control makes a call that does not count as progress.
func (c *Conn) control(call func() error) error {
	if c.expired() {
		return idleError{}
	}
	return c.explain(call())
}

func (c *Conn) lacks(method string) error {
	return fmt.Errorf("loop: %T has no %s: %w", c.inner, method, errors.ErrUnsupported)
}
