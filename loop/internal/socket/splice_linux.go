package socket

import (
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const canSplice = true

// Splicer moves bytes from one descriptor to another through a pipe, one system call at a time,
// so that its caller sees each step. The standard library's splice returns only at the end. A
// Splicer holds no pipe while it waits for its source. Its zero value is ready to use.
type Splicer struct {
	pipe     *pipe
	buffered int
}

// Buffered returns how many bytes are in the pipe.
func (s *Splicer) Buffered() int { return s.buffered }

// Fill waits for src, and takes up to limit bytes from it into the empty pipe. It returns 0 at the
// end of src, and errors.ErrUnsupported, with nothing taken, if src has to be read instead.
func (s *Splicer) Fill(src syscall.RawConn, limit int) (n int, err error) {
	waitErr := src.Read(func(fd uintptr) bool {
		if s.pipe == nil {
			s.pipe = takePipe()
		}
		if s.pipe == nil {
			err = errors.ErrUnsupported
			return true
		}
		n, err = splice(int(fd), s.pipe.in, limit)
		if errors.Is(err, unix.EAGAIN) {
			s.Release()
			return false
		}
		return true
	})
	if waitErr != nil {
		return 0, waitErr
	}
	s.buffered = n
	return n, explain(err)
}

// Drain waits for dst, and gives it up to limit bytes from the pipe. It returns
// errors.ErrUnsupported, with nothing given, if dst has to be written instead.
func (s *Splicer) Drain(dst syscall.RawConn, limit int) (n int, err error) {
	waitErr := dst.Write(func(fd uintptr) bool {
		n, err = splice(s.pipe.out, int(fd), min(limit, s.buffered))
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return 0, waitErr
	}
	s.buffered -= n
	return n, explain(err)
}

// Unload empties the pipe into memory.
func (s *Splicer) Unload() ([]byte, error) {
	rest := make([]byte, s.buffered)
	n, err := unix.Read(s.pipe.out, rest) // one read takes all that a pipe holds
	if err != nil {
		return nil, os.NewSyscallError("read", err)
	}
	s.buffered -= n
	return rest[:n], nil
}

// Release gives up the pipe, and any bytes in it.
func (s *Splicer) Release() {
	switch {
	case s.pipe == nil:
	case s.buffered == 0:
		pipes.Put(s.pipe)
	default:
		s.pipe.cleanup.Stop()
		s.pipe.close()
	}
	*s = Splicer{}
}

func splice(from, to, limit int) (int, error) {
	for {
		n, err := unix.Splice(from, nil, to, nil, limit, unix.SPLICE_F_NONBLOCK)
		if !errors.Is(err, unix.EINTR) {
			return max(int(n), 0), err
		}
	}
}

func explain(err error) error {
	if errors.Is(err, unix.EINVAL) { // as for a file opened to append
		return errors.ErrUnsupported
	}
	return os.NewSyscallError("splice", err)
}

type pipe struct {
	pipeEnds
	cleanup runtime.Cleanup // closes a pipe that the pool has dropped
}

type pipeEnds struct{ out, in int }

func (p pipeEnds) close() {
	unix.Close(p.out)
	unix.Close(p.in)
}

var pipes sync.Pool

// takePipe returns nil if the process has run out of descriptors.
func takePipe() *pipe {
	if p, ok := pipes.Get().(*pipe); ok {
		return p
	}
	var ends [2]int
	if unix.Pipe2(ends[:], unix.O_CLOEXEC|unix.O_NONBLOCK) != nil {
		return nil
	}
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, SpliceSize) // a smaller pipe is only slower
	p := &pipe{pipeEnds: pipeEnds{out: ends[0], in: ends[1]}}
	p.cleanup = runtime.AddCleanup(p, pipeEnds.close, p.pipeEnds)
	return p
}
