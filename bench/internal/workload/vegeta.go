package workload

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"
)

const vegetaModule = "github.com/tsenart/vegeta/v12@v12.13.0"

// Vegeta builds the load generator of that name, moved to package timers if rewritten, and has it
// send rate requests a second for span to a server in this process. It measures how far each gap
// between requests, as the server sees them, is from what was asked for.
func Vegeta(rewritten bool, rate int, span time.Duration) Func {
	return func(Env) (Sample, error) {
		dir, err := os.MkdirTemp("", "tickloop-vegeta-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		program, err := buildVegeta(dir, rewritten)
		if err != nil {
			return nil, err
		}

		gap := time.Second / time.Duration(rate)
		wanted := int(span / gap)
		server, err := newArrivalServer(wanted)
		if err != nil {
			return nil, err
		}
		// With -lazy it sends one request for each line, however slow the machine, and then ends.
		client := exec.Command(program, "attack", "-lazy", fmt.Sprint("-rate=", rate), fmt.Sprint("-duration=", span+time.Minute), "-output="+os.DevNull)
		client.Stdin, client.Stderr = strings.NewReader(strings.Repeat("GET http://"+server.listener.Addr().String()+"\n", wanted)), os.Stderr
		err = client.Run()
		arrivals := server.close()
		if err != nil {
			return nil, fmt.Errorf("vegeta: %w", err)
		}
		if len(arrivals) != wanted {
			return nil, fmt.Errorf("%d of %d requests came", len(arrivals), wanted)
		}

		gapErrors := make([]time.Duration, len(arrivals)-1)
		for i := range gapErrors {
			gapErrors[i] = (arrivals[i+1] - arrivals[i] - gap).Abs()
		}
		s := Sample{CPU: float64(client.ProcessState.UserTime()+client.ProcessState.SystemTime()) / float64(len(arrivals))}
		return s, s.addPercentiles(gapErrors)
	}
}

// An arrivalServer notes when each HTTP request without a body comes. It shares the machine with
// the client that it measures, so it does less than net/http would, on one processor.
type arrivalServer struct {
	listener net.Listener
	start    time.Time

	mu       sync.Mutex
	arrivals []time.Duration
}

func newArrivalServer(expected int) (*arrivalServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	runtime.GOMAXPROCS(1)
	s := &arrivalServer{listener: listener, start: time.Now(), arrivals: make([]time.Duration, 0, expected)}
	go func() {
		for {
			c, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(c)
		}
	}()
	return s, nil
}

func (s *arrivalServer) serve(c net.Conn) {
	defer c.Close()
	for lines := bufio.NewScanner(c); lines.Scan(); {
		if len(lines.Bytes()) > 0 {
			continue // an empty line ends the request
		}
		s.mu.Lock()
		s.arrivals = append(s.arrivals, time.Since(s.start))
		s.mu.Unlock()
		if _, err := io.WriteString(c, "HTTP/1.1 204 No Content\r\n\r\n"); err != nil {
			return
		}
	}
}

func (s *arrivalServer) close() (arrivals []time.Duration) {
	s.listener.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.arrivals
}

func buildVegeta(dir string, rewritten bool) (program string, err error) {
	if err := copyModule(dir, vegetaModule); err != nil {
		return "", err
	}
	if rewritten {
		if err := useTimers(dir, "./...", filepath.Join("lib", "attack.go")); err != nil {
			return "", err
		}
	}
	return buildProgram(dir, ".")
}
