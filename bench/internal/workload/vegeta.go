package workload

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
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

const (
	vegetaModule  = "github.com/tsenart/vegeta/v12@v12.13.0"
	libraryModule = "github.com/tickloop/tickloop"
)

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

// buildVegeta works on a copy in dir. Both sides require the library, so that they are built with
// the same versions of Go and of every module.
func buildVegeta(dir string, rewritten bool) (program string, err error) {
	library, err := moduleDir("", "list", "-m", "-json", libraryModule)
	if err != nil {
		return "", fmt.Errorf("this row must be run from within the checkout: %w", err)
	}
	source, err := moduleDir(dir, "mod", "download", "-json", vegetaModule)
	if err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, os.DirFS(source)); err != nil {
		return "", err
	}
	if _, err := goCommand(dir, "mod", "edit", "-go=1.25.0", "-require="+libraryModule+"@v0.0.0", "-replace="+libraryModule+"="+library); err != nil {
		return "", err
	}
	if rewritten {
		changed, err := goCommand(dir, "run", "-mod=mod", libraryModule+"/loop/timers/cmd/usetimers", "./...")
		if err != nil {
			return "", err
		}
		if !bytes.Contains(changed, []byte(filepath.Join("lib", "attack.go"))) {
			return "", errors.New("the rewriting left vegeta's pacing as it was")
		}
	}
	program = filepath.Join(dir, "vegeta.exe")
	_, err = goCommand(dir, "build", "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", "-o", program, ".")
	return program, err
}

// moduleDir runs a go command that describes a module, and returns the module's directory.
func moduleDir(dir string, args ...string) (string, error) {
	out, err := goCommand(dir, args...)
	if err != nil {
		return "", err
	}
	var module struct{ Dir string }
	err = json.Unmarshal(out, &module)
	return module.Dir, err
}

func goCommand(dir string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w: %s%s", strings.Join(args, " "), err, &stderr, out)
	}
	return out, nil
}
