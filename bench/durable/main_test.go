package durable

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/tickloop/tickloop/bench/durable/internal/pgserver"
	"github.com/tickloop/tickloop/bench/internal/skipnotice"
)

const requireVariable = "TICKLOOP_REQUIRE_POSTGRES"

var (
	long = flag.Bool("long", false, "run the slow tests at their full size")
	via  = flag.String("via", "", "reach PostgreSQL by this route in every test: "+strings.Join(routes, ", "))
)

// sized returns the size of a slow test.
func sized[T any](usual, full T) T {
	if *long {
		return full
	}
	return usual
}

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
	if shared.pooler != nil {
		shared.pooler.Close()
	}
	if shared.server != nil {
		shared.server.Close()
	}
	err := errors.Join(shared.serverErr, shared.poolerErr)
	if errors.Is(err, pgserver.ErrUnavailable) && os.Getenv(requireVariable) == "" {
		skipnotice.Print("some PostgreSQL tests of loop/durable", err, requireVariable)
	}
}

// shared is the server of all tests but those that stop theirs, and a pooler in front of it.
var shared struct {
	serverOnce, poolerOnce sync.Once
	server                 *pgserver.Server
	pooler                 *pgserver.Pooler
	serverErr, poolerErr   error
}

// startServer leaves out fsync: the tests kill processes, and never the machine.
func startServer(settings ...string) (*pgserver.Server, error) {
	return pgserver.Start(append([]string{"fsync=off", "shared_buffers=32MB"}, settings...)...)
}

// mustHave skips the test if a program is not installed, unless the environment requires it.
func mustHave(t *testing.T, err error) {
	t.Helper()
	required := os.Getenv(requireVariable) != "" // read here, so that the test cache depends on it
	if errors.Is(err, pgserver.ErrUnavailable) && !required {
		t.Skip(err)
	}
	must(t, err)
}

func sharedServer(t *testing.T) *pgserver.Server {
	t.Helper()
	shared.serverOnce.Do(func() { shared.server, shared.serverErr = startServer("max_connections=200") })
	mustHave(t, shared.serverErr)
	return shared.server
}

func sharedPooler(t *testing.T) *pgserver.Pooler {
	t.Helper()
	server := sharedServer(t)
	shared.poolerOnce.Do(func() { shared.pooler, shared.poolerErr = server.StartPooler() })
	mustHave(t, shared.poolerErr)
	return shared.pooler
}

// ownServer starts a server that the test may stop.
func ownServer(t *testing.T, settings ...string) *pgserver.Server {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a server of its own")
	}
	sharedServer(t) // skips the test if there can be none
	server, err := startServer(settings...)
	must(t, err)
	t.Cleanup(server.Close)
	return server
}

// routes are the ways to reach PostgreSQL beside pgx alone.
var routes = []string{"pq", "pgx+pgbouncer", "pq+pgbouncer"}

// createDatabase returns the name of a new database on the shared server.
func createDatabase(t *testing.T, options string) string {
	name := fmt.Sprint("test", schemas.Add(1))
	admin := onURL(t, sharedServer(t).URL())
	admin.exec("CREATE DATABASE " + name + " " + options)
	must(t, admin.admin.Close())
	return name
}

// onRoute makes a database for the test, as PgBouncer passes on no search_path.
func onRoute(t *testing.T, route string) *fixture {
	name := createDatabase(t, "")
	var d database
	switch route {
	case "pq":
		d = database{libpq, sharedServer(t).URLOf(name)}
	case "pgx+pgbouncer":
		d = database{postgres, sharedPooler(t).URLOf(name) + "&default_query_exec_mode=exec"}
	case "pq+pgbouncer":
		d = database{libpq, sharedPooler(t).URLOf(name)}
		// Outside a transaction, the test's own statements must go with their arguments in one piece.
		return &fixture{t, d, connect(t, database{libpq, d.Source + "&binary_parameters=yes"})}
	default:
		t.Fatalf("no route is named %q", route)
	}
	return &fixture{t, d, connect(t, d)}
}
