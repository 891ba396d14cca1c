package idleconn

import (
	"math"
	"net"
	"reflect"
)

// Splitting says whether a large write may be made in pieces, each of which is progress.
type Splitting uint8

// The choices.
const (
	SplitIfNeeded Splitting = iota
	SplitNever
	SplitAlways
)

const (
	// PieceSize is the size of a piece.
	PieceSize = 16 << 10
	// maxMessage holds any datagram. Up to this size, a write that might be a message is left whole.
	maxMessage = 64 << 10
	whole      = math.MaxInt
)

// Write writes p, in pieces if progress would otherwise go unseen.
func (c *Conn) Write(p []byte) (int, error) {
	w := c.lockWriter()
	defer w.unlock()
	return w.Write(p)
}

// WriteBuffers writes and consumes b, with one system call for many buffers where it can.
func (c *Conn) WriteBuffers(b *net.Buffers) (written int64, err error) {
	w := c.lockWriter()
	defer w.unlock()
	if c.expired() {
		return 0, idleError{}
	}
	if !c.socket.Direct() {
		return b.WriteTo(w)
	}
	if count, fits := leading(*b, PieceSize); fits && count == len(*b) || c.pieceSize(whole) == whole {
		return w.writev(b)
	}
	for len(*b) > 0 && err == nil {
		var n int64
		count, fits := leading(*b, PieceSize)
		batch := (*b)[:count]
		if fits {
			n, err = w.writev(&batch)
		} else {
			n, err = batch.WriteTo(w)
		}
		written, *b = written+n, (*b)[count-len(batch):]
	}
	return written, err
}

// leading returns how many buffers at the start of b fit in size together. If the first is too
// large by itself, that is 1 and false.
func leading(b net.Buffers, size int) (count int, fits bool) {
	for i, buffer := range b {
		size -= len(buffer)
		if size < 0 {
			return max(i, 1), i > 0
		}
	}
	return len(b), true
}

// writer holds a Conn's write lock.
type writer struct {
	c      *Conn
	counts bool // its writes are progress; if not, they may become so when the handler returns
}

func (c *Conn) lockWriter() writer {
	// The handler's writes cannot be told from others that begin while it runs: they may come
	// through the TLS or WebSocket connection on top.
	mayBeHandler := c.inHandler.Load()
	c.writing.Lock()
	mayBeHandler = mayBeHandler && c.inHandler.Load()
	if mayBeHandler != c.muted.Load() {
		c.setMuted(mayBeHandler)
	}
	return writer{c, !c.readsOnly && !mayBeHandler}
}

func (w writer) unlock() { w.c.writing.Unlock() }

// wrote records the outcome of one write to the connection inside.
func (w writer) wrote(n int64, err error) error {
	if n > 0 && (w.counts || !w.c.readsOnly && !w.c.muted.Load()) {
		w.c.touch()
	}
	return w.c.explain(err)
}

func (w writer) Write(p []byte) (written int, err error) {
	c, size := w.c, whole
	if len(p) > PieceSize {
		size = c.pieceSize(len(p))
	}
	if c.hidden {
		c.writeSize.Store(int64(len(p)))
		defer c.writeSize.Store(0)
	}
	for !c.expired() {
		piece := p[written:]
		n, err := c.inner.Write(piece[:min(size, len(piece))])
		err = w.wrote(int64(n), err)
		written += n
		if err != nil || written == len(p) || n == 0 {
			return written, err
		}
	}
	return written, idleError{}
}

func (w writer) writev(b *net.Buffers) (int64, error) {
	n, err := b.WriteTo(w.c.inner)
	return n, w.wrote(n, err)
}

// pieceSize returns how much of a write of this size to make at a time. The caller holds writing.
func (c *Conn) pieceSize(size int) int {
	switch {
	case c.readsOnly, c.splitting == SplitNever, c.socket.KeepsMessages():
		return whole
	case c.splitting == SplitAlways:
		return PieceSize
	case c.kernelCounts():
		return whole
	case size > maxMessage, c.socket.Direct(), reflect.TypeOf(c.inner) == pipeType:
		return PieceSize
	default:
		return whole
	}
}

// kernelCounts reports whether the kernel shows the progress of a write. The caller holds writing.
func (c *Conn) kernelCounts() bool {
	if !c.askedKernel {
		c.askedKernel, c.counted = true, c.socket.Queues().Counted
	}
	return c.counted
}

// pipeType is the type of net.Pipe's connections, which are streams. Package net does not export it.
var pipeType = func() reflect.Type {
	end, _ := net.Pipe()
	return reflect.TypeOf(end)
}()
