package pgserver

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// daemon is a program that speaks PostgreSQL's protocol, and cannot outlive this process.
type daemon struct {
	dir      string
	watcher  *exec.Cmd // nil while it is down
	lifeline io.WriteCloser
}

// makeFolder does not use TMPDIR: a socket's path must be short, and another user may have to reach it.
func (d *daemon) makeFolder() (err error) {
	d.dir, err = os.MkdirTemp("/tmp", "tickloop-pg-")
	return err
}

// Dir is the folder that has the socket.
func (d *daemon) Dir() string { return d.dir }

// URL is that of the database "postgres".
func (d *daemon) URL() string { return d.URLOf("postgres") }

// URLOf is that of a database, for pgx and lib/pq alike.
func (d *daemon) URLOf(database string) string {
	return "postgres://postgres@/" + database + "?sslmode=disable&port=5432&host=" + d.dir
}

// watch runs a program until its own input has a line or ends, and then sends it the signal $0. The
// input ends when this process does, however it dies, and then the folder goes too.
const watch = `"$@" >>log 2>&1 & server=$!; read -r keep; kill -$0 $server; wait $server; [ -n "$keep" ] || rm -rf "$PWD"`

// launch starts the program, and waits until it takes connections.
func (d *daemon) launch(stopSignal, program string, args ...string) error {
	watcher, err := command(d.dir, "/bin/sh", append([]string{"-c", watch, stopSignal, program}, args...)...)
	if err != nil {
		return err
	}
	d.lifeline, err = watcher.StdinPipe()
	if err != nil {
		return err
	}
	if err := watcher.Start(); err != nil {
		return err
	}
	d.watcher = watcher
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for ; ; time.Sleep(20 * time.Millisecond) {
		conn, err := pgconn.Connect(ctx, d.URL())
		if err == nil {
			return conn.Close(ctx)
		}
		if ctx.Err() != nil {
			log, _ := os.ReadFile(filepath.Join(d.dir, "log"))
			return fmt.Errorf("%s did not start: %w\n%s", program, err, log)
		}
	}
}

// Crash stops the program at once. A server makes no checkpoint, and so has to recover.
func (d *daemon) Crash() {
	if d.watcher != nil {
		fmt.Fprintln(d.lifeline, "keep")
		_ = d.watcher.Wait() // the status is the shell's, and says nothing of the program
		d.watcher = nil
	}
}

// Close stops the program and removes its folder.
func (d *daemon) Close() {
	d.Crash()
	os.RemoveAll(d.dir)
}
