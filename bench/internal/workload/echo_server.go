package workload

import (
	"fmt"
	"io"
	"time"

	"github.com/tickloop/tickloop/loop"
)

// EchoVariable is the environment variable that makes the program an echo server of the kind it holds.
const EchoVariable = "TICKLOOP_BENCH_ECHO"

// The kinds of echo server, by how they time idle connections out.
const (
	EchoLoop      = "IdleListener"
	EchoUnwrapped = "Unwrapped"
	EchoDeadline  = "SetDeadline"
	EchoNone      = "no timeout"
)

const echoTimeout = time.Minute

// The questions that an echo server answers.
const (
	askCPU byte = iota
	askHeap
)

// ServeEcho listens on loopback and writes its address to out. It answers each byte from in with
// its CPU time so far, or with its live heap if the byte is askHeap. It returns when in ends.
func ServeEcho(kind string, in io.Reader, out io.Writer) error {
	ln, err := listen()
	if err != nil {
		return err
	}
	var deadline time.Duration
	switch kind {
	case EchoLoop, EchoUnwrapped:
		l, err := loop.New()
		if err != nil {
			return err
		}
		var option loop.ConnOption
		if kind == EchoUnwrapped {
			option = loop.Unwrapped()
		}
		ln = l.IdleListener(ln, echoTimeout, option)
	case EchoDeadline:
		deadline = echoTimeout
	case EchoNone:
	default:
		return fmt.Errorf("unknown kind of echo server %q", kind)
	}
	failed := make(chan error, 2)
	go func() {
		for {
			c, err := ln.Accept()
			if err != nil {
				failed <- err
				return
			}
			go echo(c, deadline)
		}
	}()
	go func() {
		fmt.Fprintln(out, ln.Addr())
		for {
			question := make([]byte, 1)
			if _, err := in.Read(question); err != nil {
				failed <- nil
				return
			}
			if question[0] == askHeap {
				fmt.Fprintln(out, int64(liveHeap()))
			} else {
				fmt.Fprintln(out, int64(processCPU()))
			}
		}
	}()
	return <-failed
}
