package workload

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

// FarTail is the percentile that the session server is judged at.
const FarTail = 99.9

// A sessionRequest is a key, and a number of the client's. The reply is the same bytes.
type sessionRequest [16]byte

// SessionServer measures a TCP server that renews a session for each request, while a wave of as
// many other sessions expires. A client in another process sends rate requests a second for span,
// whether or not replies come, starting a quarter of that before the wave. A request's latency
// counts from when it was due.
func SessionServer(open KeyStore, wave Wave, rate int, span time.Duration) Func {
	return func(env Env) (Sample, error) {
		ln, err := listen()
		if err != nil {
			return nil, err
		}
		defer ln.Close()
		w := &keyWave{Wave: wave, staying: wave.N}
		w.Lead += span / 4
		if err := w.fill(env, open); err != nil {
			return nil, err
		}
		go func() {
			for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
				go serveSessions(c, w.store)
			}
		}()
		load := requestLoad{
			Addr: ln.Addr().String(), Start: w.first.Add(-span / 4), Rate: rate, Span: span,
			FirstKey: w.N, Keys: w.staying, Env: env,
		}
		requester, err := startClient(clientOrder{Requests: &load})
		if err != nil {
			return nil, err
		}
		var latencies []time.Duration
		s, err := env.measure(func() (int, error) { return 1, errors.Join(w.wait(), requester.finish(&latencies)) })
		if err := errors.Join(err, w.check()); err != nil {
			return nil, err
		}
		if err := s.addPercentiles(latencies, FarTail); err != nil {
			return nil, err
		}
		if rss, ok := peakRSS(); ok {
			s[PeakRSS] = rss / 1e6
		}
		return s, nil
	}
}

// serveSessions hangs up on a request for a session that is gone.
func serveSessions(c net.Conn, store keyStore) {
	defer c.Close()
	var request sessionRequest
	for {
		if _, err := io.ReadFull(c, request[:]); err != nil || !store.reset(binary.BigEndian.Uint64(request[:]), longTTL) {
			return
		}
		if _, err := c.Write(request[:]); err != nil {
			return
		}
	}
}

// peakRSS is known on Linux. Unlike getrusage, it leaves out the process that started this one.
func peakRSS() (bytes float64, ok bool) {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err := fmt.Sscan(rest, &bytes)
	return bytes * 1024, err == nil
}

type requestLoad struct {
	Addr           string
	Start          time.Time
	Rate           int
	Span           time.Duration
	FirstKey, Keys int
	Env            Env
}

const sessionConns = 16

// send reports each request's latency, or none if the start has passed before it is ready.
func (l *requestLoad) send(results *json.Encoder) error {
	conns := make([]net.Conn, sessionConns)
	for i := range conns {
		c, err := dial(l.Addr)
		if err != nil {
			return err
		}
		defer c.Close()
		conns[i] = c
	}
	gap, start := time.Second/time.Duration(l.Rate), time.Now().Add(time.Until(l.Start))
	if time.Until(start) < 0 {
		return results.Encode(nil)
	}
	dueAt := func(n int) time.Time { return start.Add(gap * time.Duration(n)) }

	latencies, errs := make([]time.Duration, l.Span/gap), make([]error, len(conns))
	var readers sync.WaitGroup
	for i, c := range conns {
		readers.Go(func() {
			var reply sessionRequest
			for n := i; n < len(latencies) && errs[i] == nil; n += len(conns) {
				_, errs[i] = io.ReadFull(c, reply[:])
				if errs[i] == nil && binary.BigEndian.Uint64(reply[8:]) != uint64(n) {
					errs[i] = errors.New("a reply is out of turn")
				}
				latencies[n] = time.Since(dueAt(n))
			}
		})
	}
	var request sessionRequest
	n, due, rng := 0, []time.Time{start}, l.Env.rand(delayStream)
	err := LocalPacer(ByDescriptor)(due, len(latencies), func(int) error {
		binary.BigEndian.PutUint64(request[:], uint64(l.FirstKey+rng.IntN(l.Keys)))
		binary.BigEndian.PutUint64(request[8:], uint64(n))
		_, err := conns[n%len(conns)].Write(request[:])
		n++
		due[0] = dueAt(n)
		return err
	})
	if err != nil {
		return err
	}
	readers.Wait()
	if err := errors.Join(slices.Compact(errs)...); err != nil {
		return err
	}
	return results.Encode(latencies)
}
