package idleconn

import (
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"syscall"

	"github.com/tickloop/tickloop/loop/internal/socket"
)

// ReadFrom copies r to the connection.
func (c *Conn) ReadFrom(r io.Reader) (int64, error) {
	if c.expired() {
		return 0, idleError{}
	}
	// Only a bare socket's ReadFrom is safe. A wrapper that embeds one would have its Write bypassed.
	if inner, ok := c.inner.(io.ReaderFrom); ok && c.socket.Direct() && socket.IsFile(unlimited(r)) {
		if n, sent, err := c.sendFile(inner, r); sent {
			return n, err
		}
	}
	return newTransfer(c, r).run()
}

// WriteTo copies the connection to w.
func (c *Conn) WriteTo(w io.Writer) (int64, error) {
	if c.expired() {
		return 0, idleError{}
	}
	return newTransfer(w, c.Reader()).run()
}

// Reader returns the connection as a source for another's ReadFrom. It has no WriteTo, by which
// io.Copy would come back here.
func (c *Conn) Reader() io.Reader { return reader{c} }

type reader struct{ c *Conn }

func (r reader) Read(p []byte) (int, error) { return r.c.Read(p) }

func unlimited(r io.Reader) io.Reader {
	if limited, ok := r.(*io.LimitedReader); ok {
		return limited.R
	}
	return r
}

// sendFile has the connection inside send a whole file, unless its progress would then go unseen.
func (c *Conn) sendFile(inner io.ReaderFrom, file io.Reader) (n int64, sent bool, err error) {
	w := c.lockWriter()
	defer w.unlock()
	if !c.readsOnly && (c.splitting == SplitAlways || !c.kernelCounts()) {
		return 0, false, nil
	}
	n, err = inner.ReadFrom(file)
	return n, true, w.wrote(n, err)
}

// transfer is a copy with a Conn at one end or both. It holds no lock while it waits for its source.
type transfer struct {
	r        io.Reader
	w        io.Writer
	from, to *Conn         // nil for an end that is something else
	sink     socket.Socket // beneath w
}

func newTransfer(w io.Writer, r io.Reader) *transfer {
	t := &transfer{r: r, w: w}
	if source, ok := unlimited(r).(reader); ok {
		t.from = source.c
	}
	switch w := w.(type) {
	case *Conn:
		t.to, t.sink = w, w.socket
	case net.Conn:
		t.sink = socket.Find(w)
	}
	return t
}

func (t *transfer) run() (spliced int64, err error) {
	if src, dst := t.descriptors(); src != nil && dst != nil {
		var splicer socket.Splicer
		defer splicer.Release()
		spliced, err = t.splice(&splicer, src, dst)
		if !errors.Is(err, errors.ErrUnsupported) {
			return spliced, err
		}
		n, err := t.unload(&splicer)
		spliced += int64(n)
		if err != nil {
			return spliced, err
		}
	}
	copied, err := t.copyThroughBuffer()
	return spliced + copied, err
}

// descriptors returns nil for an end that cannot be spliced.
func (t *transfer) descriptors() (src, dst syscall.RawConn) {
	r, w := unlimited(t.r), t.w
	if t.from != nil {
		r = t.from.inner
	}
	if t.to != nil {
		w = t.to.inner
	}
	src = socket.Source(r)
	if src == nil {
		return nil, nil
	}
	return src, socket.Sink(w)
}

// splice returns errors.ErrUnsupported if the rest has to be copied through a buffer.
func (t *transfer) splice(splicer *socket.Splicer, src, dst syscall.RawConn) (written int64, err error) {
	limit, ok := t.r.(*io.LimitedReader)
	if !ok {
		limit = &io.LimitedReader{N: math.MaxInt64}
	}
	step := socket.SpliceSize
	if t.sink.Direct() && !t.sink.Queues().Counted {
		step = PieceSize // a Unix socket's queue shrinks only once a whole step has been read
	}
	for limit.N > 0 {
		taken, err := splicer.Fill(src, int(min(limit.N, socket.SpliceSize)))
		err = asOpError("read", unlimited(t.r), t.from, err)
		if t.from != nil {
			err = t.from.didRead(taken, err)
		}
		if taken == 0 {
			return written, err
		}
		limit.N -= int64(taken)
		err = t.drain(splicer, dst, step)
		written += int64(taken - splicer.Buffered())
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (t *transfer) drain(splicer *socket.Splicer, dst syscall.RawConn, step int) error {
	t.forwarding(&t.sink)
	defer t.forwarding(nil)
	var w writer
	if t.to != nil {
		w = t.to.lockWriter()
		defer w.unlock()
	}
	for splicer.Buffered() > 0 {
		n, err := splicer.Drain(dst, step)
		err = asOpError("write", t.w, t.to, err)
		t.forwarded(n)
		if t.to != nil {
			err = w.wrote(int64(n), err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// asOpError gives a failed splice the error that a Read or Write of that end would have had.
// Programs tell by it which end failed, and that it was the network.
func asOpError[End any](op string, end End, wrapped *Conn, err error) error {
	if err == nil {
		return nil
	}
	conn, ok := any(end).(net.Conn)
	if wrapped != nil {
		conn, ok = wrapped.inner, true
	}
	if !ok {
		return err
	}
	if raw := new(net.OpError); errors.As(err, &raw) {
		raw.Op = op
		return raw
	}
	failure := &net.OpError{Op: op, Source: conn.LocalAddr(), Addr: conn.RemoteAddr(), Err: err}
	if failure.Source != nil {
		failure.Net = failure.Source.Network()
	}
	return failure
}

// unload writes what is left in the pipe.
func (t *transfer) unload(splicer *socket.Splicer) (int, error) {
	if splicer.Buffered() == 0 {
		return 0, nil
	}
	rest, err := splicer.Unload()
	if err != nil {
		return 0, err
	}
	return t.Write(rest)
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

func (t *transfer) copyThroughBuffer() (int64, error) {
	if _, isConn := t.w.(net.Conn); !isConn && t.to == nil {
		if w, ok := t.w.(io.ReaderFrom); ok {
			return w.ReadFrom(t.r)
		}
	}
	if t.from != nil && t.from.mayKeepMessages() {
		return io.CopyBuffer(t, t.r, make([]byte, maxMessage)) // a short buffer would cut them off
	}
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	return io.CopyBuffer(t, t.r, buffer[:])
}

func (c *Conn) mayKeepMessages() bool {
	return c.splitting == SplitNever || c.socket.KeepsMessages() || c.socket.Conn() == nil
}

func (t *transfer) Write(p []byte) (int, error) {
	t.forwarding(&t.sink)
	defer t.forwarding(nil)
	n, err := t.w.Write(p)
	t.forwarded(n)
	return n, err
}

// forwarding tells the source which socket the copy is writing to, or nil between writes. A slow
// reader can block a write for a long time. The source is then not read, but the copy still moves.
func (t *transfer) forwarding(sink *socket.Socket) {
	if t.from != nil {
		t.from.sink.Store(sink)
	}
}

func (t *transfer) forwarded(n int) {
	if t.from != nil && n > 0 {
		t.from.touch()
	}
}
