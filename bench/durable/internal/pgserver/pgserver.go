// Package pgserver runs a throwaway PostgreSQL, a standby of it, or PgBouncer in front of it.
// Each has a temporary folder, and listens only on a Unix socket there.
package pgserver

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
)

// ErrUnavailable means that this machine lacks a program.
var ErrUnavailable = errors.New("not installed (on Debian: apt-get install postgresql pgbouncer)")

// Server is a running PostgreSQL.
type Server struct {
	daemon
	bin      string
	settings []string
}

// Start makes a cluster and starts it. Each setting is name=value.
func Start(settings ...string) (*Server, error) {
	bin, err := findPrograms()
	if err != nil {
		return nil, err
	}
	return start(bin, settings, "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale")
}

// StartStandby starts a copy of s that follows it, under the name "standby".
func (s *Server) StartStandby() (*Server, error) {
	return start(s.bin, s.settings, "pg_basebackup", "--write-recovery-conf", "--checkpoint=fast",
		"--dbname", "user=postgres port=5432 application_name=standby host="+s.dir)
}

// start has a program make the data folder, and starts a server on it.
func start(bin string, settings []string, program string, args ...string) (*Server, error) {
	s := &Server{bin: bin, settings: settings}
	if err := s.makeFolder(); err != nil {
		return nil, err
	}
	err := s.run(program, append(args, "-D", "data", "--no-sync")...)
	if err == nil {
		err = s.Resume()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// findPrograms looks in PATH first, so that another version can be chosen. Debian's is not in PATH.
func findPrograms() (dir string, err error) {
	initdb, err := exec.LookPath("initdb")
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb) // the other programs may have no links
		return filepath.Dir(initdb), err
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(debian) == 0 {
		return "", fmt.Errorf("PostgreSQL is %w", ErrUnavailable)
	}
	return filepath.Dir(debian[len(debian)-1]), nil
}

// run runs one of PostgreSQL's programs in the server's folder.
func (s *Server) run(program string, args ...string) error {
	cmd, err := command(s.dir, filepath.Join(s.bin, program), args...)
	if err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, out)
	}
	return nil
}

// Resume starts the server, and waits until it takes connections.
func (s *Server) Resume() error {
	args := []string{"-D", "data", "-k", s.dir, "-p", "5432", "-c", "listen_addresses="}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	return s.launch("QUIT", filepath.Join(s.bin, "postgres"), args...)
}

// Promote makes a standby the primary, and waits until it takes writes.
func (s *Server) Promote() error { return s.run("pg_ctl", "promote", "--wait", "-D", "data") }
