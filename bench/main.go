package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// Exit statuses. A missed target is not a failure.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

func main() {
	// An echo server or a client inherits the variable of the trial that starts it, so those come first.
	if kind := os.Getenv(workload.EchoVariable); kind != "" {
		exitOn(workload.ServeEcho(kind, os.Stdin, os.Stdout), exitFailed)
		return
	}
	if order := os.Getenv(workload.ClientVariable); order != "" {
		exitOn(workload.RunClient(order, os.Stdin, os.Stdout), exitFailed)
		return
	}
	if request := os.Getenv(trialVariable); request != "" {
		exitOn(serveTrial(request), exitFailed)
		return
	}
	o, err := parseFlags(os.Args[1:], os.Stdout)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	exitOn(err, exitUsage)
	if o.against != "" {
		o.rows, err = againstBuild(o.against, o.rows)
		exitOn(err, exitUsage)
	}
	if o.list {
		list(o.rows)
		return
	}
	exitOn(o.prepareOutput(), exitUsage)

	var results *report.Results
	var interrupted error
	if o.from != "" {
		results, err = loadAll(o.from)
		exitOn(err, exitUsage)
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		results = o.run(ctx)
		if ctx.Err() != nil {
			interrupted = errors.New("interrupted; the table holds the rows that were finished")
		}
		stop()
	}
	exitOn(o.output(results), exitFailed)
	exitOn(interrupted, exitInterrupted)
	if results.Failed() {
		exitOn(errors.New("some measurements failed"), exitFailed)
	}
}

func exitOn(err error, status int) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(status)
	}
}
