// Package pgserver runs a throwaway PostgreSQL in a temporary folder, on a Unix socket.
package pgserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// ErrUnavailable means that this machine cannot run the server.
var ErrUnavailable = errors.New("PostgreSQL is not installed (on Debian: apt-get install postgresql)")

// Server is a running PostgreSQL.
type Server struct {
	bin, dir string
	settings []string
	watcher  *exec.Cmd // nil while it is down
	lifeline io.WriteCloser
}

// Start makes a cluster and starts it. Each setting is name=value.
func Start(settings ...string) (_ *Server, err error) {
	bin, err := findPrograms()
	if err != nil {
		return nil, err
	}
	// Not TMPDIR: a socket's path must be short, and another user may have to reach it.
	dir, err := os.MkdirTemp("/tmp", "tickloop-pg-")
	if err != nil {
		return nil, err
	}
	s := &Server{bin: bin, dir: dir, settings: settings}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	initdb, err := command(dir, filepath.Join(bin, "initdb"), "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	if err != nil {
		return nil, err
	}
	if out, err := initdb.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return s, s.Resume()
}

func findPrograms() (dir string, err error) {
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1]), nil
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		return "", ErrUnavailable
	}
	return filepath.Dir(initdb), nil
}

// URL is that of the database "postgres".
func (s *Server) URL() string { return "postgres://postgres@/postgres?port=5432&host=" + s.dir }

// watch runs the server until its input has a line or ends. The input ends when this process
// does, however it dies, and then the folder goes too.
const watch = `"$@" >>log 2>&1 & server=$!; read -r keep; kill -QUIT $server; wait $server; [ -n "$keep" ] || rm -rf "$PWD"`

// Resume starts the server, and waits until it takes connections.
func (s *Server) Resume() error {
	args := []string{"-c", watch, "sh", filepath.Join(s.bin, "postgres"), "-D", "data", "-k", s.dir, "-p", "5432", "-c", "listen_addresses="}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	watcher, err := command(s.dir, "/bin/sh", args...)
	if err != nil {
		return err
	}
	if s.lifeline, err = watcher.StdinPipe(); err != nil {
		return err
	}
	if err := watcher.Start(); err != nil {
		return err
	}
	s.watcher = watcher
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for ; ; time.Sleep(20 * time.Millisecond) {
		conn, err := pgconn.Connect(ctx, s.URL())
		if err == nil {
			return conn.Close(ctx)
		}
		if ctx.Err() != nil {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			return fmt.Errorf("PostgreSQL did not start: %w\n%s", err, log)
		}
	}
}

// Crash stops the server with no checkpoint, so that it has to recover.
func (s *Server) Crash() {
	if s.watcher != nil {
		fmt.Fprintln(s.lifeline, "keep")
		_ = s.watcher.Wait() // the status is the shell's, and says nothing of the server
		s.watcher = nil
	}
}

// Close stops the server and removes its folder.
func (s *Server) Close() {
	s.Crash()
	os.RemoveAll(s.dir)
}
