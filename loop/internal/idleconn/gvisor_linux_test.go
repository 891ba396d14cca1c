package idleconn_test

import (
	"flag"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/internal/socket"
)

// TestUnderGVisor runs itself again in gVisor, whose TCP_INFO and send queue are zeros. The sandbox
// has a network of its own, with only a loopback interface.
func TestUnderGVisor(t *testing.T) {
	const inside = "inside"
	if flag.Arg(0) == inside {
		testInGVisor(t)
		return
	}
	if testing.Short() {
		t.Skip("takes seconds of real time")
	}
	t.Parallel()
	sandboxed := func(args ...string) ([]byte, error) {
		flags := []string{"--root", t.TempDir(), "--network=none", "--ignore-cgroups", "do"}
		return exec.CommandContext(t.Context(), "runsc", append(flags, args...)...).CombinedOutput()
	}
	self := must(os.Executable())
	if out, err := sandboxed(self, "-test.run=^$"); err != nil {
		t.Skipf("runsc cannot run the tests here: %v\n%s", err, out)
	}
	out, err := sandboxed(self, "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=1m", inside)
	if err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, out)
	}
	t.Logf("%s", out)
}

func testInGVisor(t *testing.T) {
	if c, _ := socketPair(t, "tcp"); socket.Find(c).Queues().Counted {
		t.Log("this gVisor fills in TCP_INFO")
		return
	}
	tests := map[string]func(*testing.T, *loop.Loop){}
	for name, wrap := range wrappers {
		tests["a slow reader, "+name] = func(t *testing.T, l *loop.Loop) {
			inner, peer := socketPair(t, "tcp")
			c := accept(l, wrap(inner), socketTimeout).(*loop.Conn)
			wantOpenWhileActive(t, writeLarge(c), sipInGVisor(peer))
		}
	}
	together(t, tests)
}

// sipInGVisor reads too slowly for gVisor to wake a blocked writer within the timeout.
func sipInGVisor(peer net.Conn) func() error {
	return func() error { _, err := io.CopyN(io.Discard, peer, 10<<10); return err }
}
