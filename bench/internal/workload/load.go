package workload

import (
	"errors"
	"net"
	"runtime"
	"sync/atomic"
	"time"
)

// A Load starts background work that lasts until the process ends. The function
// it returns reports whether that work has gone on without error.
type Load func() (check func() error, err error)

// Idle is no load.
func Idle() (func() error, error) { return func() error { return nil }, nil }

// LightTCP is 4 loopback connections that each pause 5 ms between round trips.
func LightTCP() (func() error, error) { return tcpLoad(4, 5*time.Millisecond) }

// SaturatedTCP is 128 loopback connections per core that never pause.
func SaturatedTCP() (func() error, error) { return tcpLoad(128*runtime.GOMAXPROCS(0), 0) }

// PingPong is a pair of goroutines per core that pass a token over channels,
// computing for 20 µs each time.
func PingPong() (func() error, error) {
	p := new(progress)
	play := func(in <-chan struct{}, out chan<- struct{}) {
		for range in {
			compute(20 * time.Microsecond)
			p.steps.Add(1)
			out <- struct{}{}
		}
	}
	for range runtime.GOMAXPROCS(0) {
		ping, pong := make(chan struct{}), make(chan struct{})
		go play(ping, pong)
		go play(pong, ping)
		ping <- struct{}{}
	}
	return p.watch(), nil
}

// compute keeps the processor for d.
func compute(d time.Duration) {
	for start := time.Now(); time.Since(start) < d; {
	}
}

// Computing is n goroutines that never block, so only preemption takes a processor from them.
func Computing(n int) Load {
	return func() (func() error, error) {
		p := new(progress)
		for range n {
			go func() {
				for {
					compute(100 * time.Microsecond)
					p.steps.Add(1)
				}
			}()
		}
		return p.check(0), nil
	}
}

func tcpLoad(conns int, pause time.Duration) (func() error, error) {
	clients, servers, err := connectedPairs(conns)
	if err != nil {
		return nil, err
	}
	p := new(progress)
	for i := range conns {
		go echo(servers[i], 0)
		go func() {
			time.Sleep(pause * time.Duration(i) / time.Duration(conns))
			p.roundTrips(clients[i], pause)
		}()
	}
	return p.watch(), nil
}

type progress struct {
	steps  atomic.Int64
	failed atomic.Pointer[error]
}

func (p *progress) roundTrips(c net.Conn, pause time.Duration) {
	request, reply := new(message), new(message)
	for {
		_, err := c.Write(request[:])
		if err == nil {
			err = expect(c, request, reply)
		}
		if err != nil {
			p.fail(err)
			return
		}
		p.steps.Add(1)
		time.Sleep(pause)
	}
}

func (p *progress) fail(err error) { p.failed.Store(&err) }

// watch lets the load reach its pace, and returns its check.
func (p *progress) watch() func() error {
	time.Sleep(20 * time.Millisecond)
	return p.check(p.steps.Load())
}

func (p *progress) check(before int64) func() error {
	return func() error {
		if err := p.failed.Load(); err != nil {
			return *err
		}
		if p.steps.Load() == before {
			return errors.New("the background load made no progress")
		}
		return nil
	}
}
