package workload

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// A Transfer prepares to move size bytes to out, with every connection that it uses passed
// through wrap, and any file in dir. It returns the work to be timed.
type Transfer func(out net.Conn, size int64, wrap func(net.Conn) net.Conn, dir string) (work func() error, err error)

// Bulk times a transfer over loopback, through wrapped connections or bare ones.
func Bulk(transfer Transfer, size int64, wrapped bool) Func {
	return func(env Env) (Sample, error) {
		wrap := func(c net.Conn) net.Conn { return c }
		if wrapped {
			l, err := loop.New()
			if err != nil {
				return nil, err
			}
			defer l.Close()
			wrap = func(c net.Conn) net.Conn { return l.IdleConn(c, time.Minute) }
		}
		clients, servers, err := connectedPairs(1)
		if err != nil {
			return nil, err
		}
		dir, err := os.MkdirTemp("", "tickloop-bench")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		work, err := transfer(servers[0], size, wrap, dir)
		if err != nil {
			return nil, err
		}
		return env.measure(func() (int, error) {
			done := make(chan error, 2)
			go func() { done <- work() }()
			go func() { done <- receive(clients[0], size) }()
			if err := <-done; err != nil {
				return 0, err
			}
			return 1, <-done
		})
	}
}

// bulkChunk is how much the peers read or write at a time: enough for them to cost little.
const bulkChunk = 256 << 10

func receive(c net.Conn, size int64) error {
	if err := c.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		return err
	}
	buf := make([]byte, bulkChunk)
	for size > 0 {
		n, err := c.Read(buf)
		size -= int64(n)
		if err != nil {
			return fmt.Errorf("%d bytes did not arrive: %w", size, err)
		}
	}
	return nil
}

func writeZeros(w io.Writer, size int64) (err error) {
	for buf := make([]byte, bulkChunk); size > 0 && err == nil; size -= bulkChunk {
		_, err = w.Write(buf[:min(size, bulkChunk)])
	}
	return err
}

// SendFile copies a file that is in the page cache.
func SendFile(out net.Conn, size int64, wrap func(net.Conn) net.Conn, dir string) (func() error, error) {
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return nil, err
	}
	if err := writeZeros(file, size); err != nil {
		return nil, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return func() error {
		defer file.Close()
		_, err := io.Copy(wrap(out), file)
		return err
	}, nil
}

// Proxy copies from another connection.
func Proxy(out net.Conn, size int64, wrap func(net.Conn) net.Conn, _ string) (func() error, error) {
	clients, servers, err := connectedPairs(1)
	if err != nil {
		return nil, err
	}
	return func() error {
		fed := make(chan error, 1)
		go func() { fed <- errors.Join(writeZeros(clients[0], size), clients[0].(*net.TCPConn).CloseWrite()) }()
		if _, err := io.Copy(wrap(out), wrap(servers[0])); err != nil {
			return err
		}
		return <-fed
	}, nil
}

// BuffersSize is how many bytes each call of [WriteBuffers] writes.
const BuffersSize = 8 * 100

// WriteBuffers writes net.Buffers of 8 × 100 bytes, each side as its documentation advises.
func WriteBuffers(out net.Conn, size int64, wrap func(net.Conn) net.Conn, _ string) (func() error, error) {
	out = wrap(out)
	write := func(b *net.Buffers) (int64, error) { return b.WriteTo(out) }
	if c, ok := out.(*loop.Conn); ok {
		write = c.WriteBuffers
	}
	return func() (err error) {
		var parts [8][]byte
		var b net.Buffers
		part := make([]byte, BuffersSize/len(parts))
		for ; size > 0 && err == nil; size -= BuffersSize {
			for i := range parts {
				parts[i] = part
			}
			b = parts[:]
			_, err = write(&b)
		}
		return err
	}, nil
}
