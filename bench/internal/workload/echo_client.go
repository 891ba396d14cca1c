package workload

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"
)

// EchoMetric names a metric of one kind of server in the sample of [Echo].
func EchoMetric(kind, metric string) string { return kind + " " + metric }

// Echo measures a server of this kind beside one with deadlines and one with no timeout,
// each in a fresh process, with this one as the client. A sweep sends one request on each of a server's
// connections and reads every reply. The servers take turns sweep by sweep, in
// random order, so the machine's drift, which is far above 2%, falls on all alike.
func Echo(kind string, conns, sweeps int) Func {
	return func(env Env) (Sample, error) {
		var servers []*echoServer
		rng := env.rand(orderStream)
		kinds := []string{kind, EchoDeadline, EchoNone}
		for _, k := range rng.Perm(len(kinds)) {
			server, err := startEchoServer(kinds[k])
			if err != nil {
				return nil, err
			}
			defer server.stop()
			servers = append(servers, server)
			server.emptyHeap, err = server.ask(askHeap)
			if err != nil {
				return nil, err
			}
		}
		// Connecting in turns gives no server older or closer kernel memory than another.
		for range conns {
			for _, server := range servers {
				c, err := dial(server.addr)
				if err != nil {
					return nil, err
				}
				server.conns = append(server.conns, c)
			}
		}
		run := func(sweeps int) error {
			for range sweeps {
				for _, k := range rng.Perm(len(servers)) {
					if err := servers[k].sweep(); err != nil {
						return fmt.Errorf("%s: %w", servers[k].kind, err)
					}
				}
			}
			return nil
		}
		if err := run(2); err != nil {
			return nil, err
		}
		for _, server := range servers {
			if _, err := server.report(); err != nil {
				return nil, err
			}
		}
		s, err := env.measure(func() (int, error) { return len(servers) * sweeps * conns, run(sweeps) })
		if err != nil {
			return nil, err
		}
		for _, server := range servers {
			metrics, err := server.report()
			if err != nil {
				return nil, err
			}
			heap, err := server.ask(askHeap)
			if err != nil {
				return nil, err
			}
			metrics[Bytes] = float64(heap-server.emptyHeap) / float64(conns)
			for name, value := range metrics {
				s[EchoMetric(server.kind, name)] = value
			}
		}
		return s, nil
	}
}

// An echoServer is the client's view of a process running [ServeEcho].
type echoServer struct {
	kind, addr string
	cmd        *exec.Cmd
	in         io.WriteCloser
	out        io.Reader
	conns      []net.Conn
	sweeps     []time.Duration // since the last report
	cpu        int64           // at the last report
	emptyHeap  int64           // before the first connection
}

func startEchoServer(kind string) (*echoServer, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	s := &echoServer{kind: kind, cmd: exec.Command(self)}
	s.cmd.Env = append(os.Environ(), EchoVariable+"="+kind)
	s.cmd.Stderr = os.Stderr
	s.in, err = s.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	s.out, err = s.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := s.cmd.Start(); err != nil {
		return nil, err
	}
	_, err = fmt.Fscanln(s.out, &s.addr)
	return s, err
}

func (s *echoServer) stop() {
	s.in.Close()
	_ = s.cmd.Wait() // a server that failed has already failed a sweep
}

func (s *echoServer) ask(question byte) (answer int64, err error) {
	if _, err := s.in.Write([]byte{question}); err != nil {
		return 0, err
	}
	_, err = fmt.Fscanln(s.out, &answer)
	return answer, err
}

// sweep uses a goroutine per core, so that no core idles and any CPU time the
// server spends shows in the throughput.
func (s *echoServer) sweep() error {
	var wg sync.WaitGroup
	errs := make([]error, runtime.GOMAXPROCS(0))
	start := time.Now()
	for g := range errs {
		share := s.conns[g*len(s.conns)/len(errs) : (g+1)*len(s.conns)/len(errs)]
		wg.Go(func() { errs[g] = exchange(share, uint64(start.UnixNano())) })
	}
	wg.Wait()
	s.sweeps = append(s.sweeps, time.Since(start))
	return errors.Join(errs...)
}

func exchange(conns []net.Conn, stamp uint64) error {
	request, reply := new(message), new(message)
	binary.BigEndian.PutUint64(request[:], stamp)
	for _, c := range conns {
		if _, err := c.Write(request[:]); err != nil {
			return err
		}
	}
	for _, c := range conns {
		if err := expect(c, request, reply); err != nil {
			return err
		}
	}
	return nil
}

// report covers the sweeps since the last one. Throughput is that of the middle
// half of them; the server's CPU time leaves nothing out.
func (s *echoServer) report() (Sample, error) {
	before, sweeps := s.cpu, s.sweeps
	s.sweeps = nil
	cpu, err := s.ask(askCPU)
	if err != nil {
		return nil, err
	}
	s.cpu = cpu
	slices.Sort(sweeps)
	middle := sweeps[len(sweeps)/4 : len(sweeps)-len(sweeps)/4]
	var total time.Duration
	for _, d := range middle {
		total += d
	}
	return Sample{
		Throughput: float64(len(middle)*len(s.conns)) / total.Seconds(),
		CPU:        float64(s.cpu-before) / float64(len(sweeps)*len(s.conns)),
	}, nil
}
