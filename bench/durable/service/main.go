// Service is a small shop whose jobs are kept in a database, with the dashboard on a loopback port.
//
//	go -C bench run ./durable/service                            on the SQLite file jobs.db
//	go -C bench run ./durable/service -db postgres://HOST/NAME   on PostgreSQL
//
// It places an order every few seconds, so there is always something to see. Kill it and start it
// again, or start several on one database: every order is still charged once and gets its receipt.
//
// shop.go has the orders and their jobs. chores.go adds jobs in every other state.
package main

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/dashboard"
	"github.com/tickloop/tickloop/loop/durable"
)

func main() {
	source := flag.String("db", "jobs.db", "a SQLite file, or a postgres:// URL")
	address := flag.String("listen", "127.0.0.1:8080", "the address of the dashboard, which has no login")
	pace := flag.Duration("every", 3*time.Second, "the time between orders; the shop's other waits follow it")
	flag.Parse()
	if flag.NArg() > 0 {
		log.Fatalf("unexpected argument %q: give the database with -db", flag.Arg(0))
	}
	if *pace <= 0 {
		log.Fatalf("-every is %v: want a positive time", *pace)
	}
	if err := serve(strings.TrimSpace(*source), strings.TrimSpace(*address), *pace); err != nil {
		log.Fatal(err)
	}
}

func openDatabase(source string) (*sql.DB, durable.Store, error) {
	scheme, rest, _ := strings.Cut(source, "://")
	if strings.EqualFold(scheme, "postgres") || strings.EqualFold(scheme, "postgresql") {
		db, err := sql.Open("pgx", "postgres://"+rest)
		return db, durable.Postgres(db), err
	}
	// The shop's own transactions wait for their turn to write, where by default they would fail.
	db, err := sql.Open("sqlite", source+"?_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_txlock=immediate")
	return db, durable.SQLite(db), err
}

func serve(source, address string, pace time.Duration) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	db, store, err := openDatabase(source)
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, createOrders); err != nil {
		return err
	}

	s := &shop{db: db, pace: pace, opened: make(chan struct{}), closing: ctx.Done()}
	s.jobs, err = durable.Open(ctx, loop.Default(), store, s.handlers(), durable.WithLease(3*time.Second))
	if err != nil {
		return err
	}
	close(s.opened)
	defer func() {
		stop()
		grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		err = errors.Join(err, s.jobs.Shutdown(grace))
	}()
	if err := s.putChores(ctx); err != nil {
		return err
	}
	customers, err := loop.Default().Every(pace, s.placeOrder, loop.Name("customers"), loop.RunAtStart())
	if err != nil {
		return err
	}
	defer customers.Cancel()

	server := &http.Server{
		Handler:           dashboard.New(loop.Default(), dashboard.WithDurable(s.jobs), dashboard.WithActions()),
		ReadHeaderTimeout: 10 * time.Second,
	}
	context.AfterFunc(ctx, func() { server.Close() })
	log.Printf("the dashboard is at http://%s/ ; stop with Ctrl-C or kill -9 %d", listener.Addr(), os.Getpid())
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
