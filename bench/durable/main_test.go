package durable

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/tickloop/tickloop/bench/durable/internal/pgserver"
)

const requireVariable = "TICKLOOP_REQUIRE_POSTGRES"

// children holds what the test binary does in place of testing, by environment variable.
var children = map[string]func(config string) error{}

func TestMain(m *testing.M) {
	for variable, child := range children {
		if config := os.Getenv(variable); config != "" {
			if err := child(config); err != nil {
				fmt.Fprintln(os.Stderr, err)
				os.Exit(1)
			}
			return
		}
	}
	// The tests mostly wait, so more of them can run at once than there are processors.
	_ = flag.Set("test.parallel", "4")
	m.Run()
	if shared.server != nil {
		shared.server.Close()
	}
	if errors.Is(shared.err, pgserver.ErrUnavailable) && os.Getenv(requireVariable) == "" {
		saySkipped(shared.err)
	}
}

// saySkipped also writes to the terminal, as "go test ./..." hides the output of a package that passes.
func saySkipped(reason error) {
	message := fmt.Sprintf("SKIPPED: the PostgreSQL tests of loop/durable: %v. Set %s=1 to make this a failure.", reason, requireVariable)
	fmt.Println(message)
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil && !testing.Verbose() {
		fmt.Fprintln(terminal, message)
		terminal.Close()
	}
}

// shared is the server of all tests but those that restart theirs.
var shared struct {
	once   sync.Once
	server *pgserver.Server
	err    error
}

// startServer leaves out fsync: the tests kill processes, and never the machine.
func startServer() (*pgserver.Server, error) {
	return pgserver.Start("fsync=off", "shared_buffers=32MB")
}

func sharedServer(t *testing.T) *pgserver.Server {
	t.Helper()
	required := os.Getenv(requireVariable) != "" // read here, so that the test cache depends on it
	shared.once.Do(func() { shared.server, shared.err = startServer() })
	if errors.Is(shared.err, pgserver.ErrUnavailable) && !required {
		t.Skip(shared.err)
	}
	must(t, shared.err)
	return shared.server
}
