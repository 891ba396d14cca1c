package loop

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

const stoppedServersTimeout = time.Second

func TestAStoppedServerAnswersTheRequestsThatCameMeanwhile(t *testing.T) {
	if isChild() {
		serveThroughAStop(t)
		return
	}
	if testing.Short() {
		t.Skip("takes seconds of real time")
	}
	t.Parallel()
	cmd := childCommand(t)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		mustHavePassed(t, nil, err)
		return
	}
	output := bufio.NewReader(stdout)
	defer func() {
		stdin.Close()
		rest, err := io.ReadAll(output)
		mustHavePassed(t, rest, errors.Join(err, cmd.Wait()))
	}()
	announced, _ := output.ReadString('!')
	_, addresses, _ := strings.Cut(strings.TrimSuffix(announced, "!"), "listening on")

	start := time.Now()
	var clients []net.Conn
	for _, address := range strings.Fields(addresses) {
		for range 75 {
			c, err := net.Dial("tcp", address)
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			_ = c.SetDeadline(start.Add(2 * patience))
			clients = append(clients, c)
		}
	}
	ask := func() {
		for _, c := range clients {
			_, _ = c.Write([]byte("?")) // a failure shows as no answer
		}
	}
	count := func(want error) (n int) {
		for _, c := range clients {
			if _, err := c.Read(make([]byte, 1)); errors.Is(err, want) {
				n++
			}
		}
		return n
	}
	ask()
	count(nil) // the server has now accepted them all
	stopErr := cmd.Process.Signal(syscall.SIGSTOP)
	setUp := time.Since(start)
	time.Sleep(100 * time.Millisecond)
	ask()
	time.Sleep(stoppedServersTimeout * 5 / 2)
	if err := errors.Join(stopErr, cmd.Process.Signal(syscall.SIGCONT)); err != nil {
		t.Fatal(err)
	}
	if answered := count(nil); answered != 300 {
		if setUp > stoppedServersTimeout*3/4 {
			t.Skipf("the machine took %v to connect the clients, so they were idle indeed", setUp)
		}
		t.Errorf("%d of 300 requests were answered", answered)
	}
	if closed := count(io.EOF); closed != 300 {
		t.Errorf("%d of 300 were closed once they had fallen silent", closed)
	}
}

// serveThroughAStop runs an echo server on each backend, wrapped and unwrapped, until its input ends.
func serveThroughAStop(t *testing.T) {
	echoSlowly := func(c net.Conn) {
		defer c.Close()
		request := make([]byte, 1)
		for {
			if _, err := c.Read(request); err != nil {
				return
			}
			time.Sleep(20 * time.Millisecond)
			_, _ = c.Write(request) // a failure ends the next Read
		}
	}
	announcement := "listening on"
	for _, backend := range realBackends() {
		l := mustOpen(t, WithBackend(backend))
		for _, option := range []ConnOption{{}, Unwrapped()} {
			ln, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			ln = l.IdleListener(ln, stoppedServersTimeout, option)
			defer ln.Close()
			announcement += " " + ln.Addr().String()
			go func() {
				for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
					go echoSlowly(c)
				}
			}()
		}
	}
	fmt.Print(announcement, "!")
	_, _ = io.Copy(io.Discard, os.Stdin)
}
