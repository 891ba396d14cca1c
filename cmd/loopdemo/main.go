// Loopdemo shows tickloop at work: a million timers, mass expiry and pacing beside the standard
// library, a preview of a cron schedule, and an echo server with idle timeouts and its load
// generator. Run "loopdemo -h" for the commands.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

func main() {
	ctx := untilSignal()
	err := run(ctx, os.Args[1:])
	switch {
	case err == nil, errors.Is(err, flag.ErrHelp):
		return
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		fmt.Println("\nInterrupted.")
		return
	}
	fmt.Fprintln(os.Stderr, "loopdemo:", strings.ReplaceAll(err.Error(), "\n", `\n`))
	if errors.As(err, new(usageError)) {
		os.Exit(2)
	}
	os.Exit(1)
}

// untilSignal returns a context that the first SIGINT or SIGTERM ends; the second ends the program.
// Unlike that of signal.NotifyContext its goroutine stays, so serve's two counts can be compared.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		<-signals
		os.Exit(1)
	}()
	return ctx
}

func run(ctx context.Context, args []string) error {
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return demo(ctx, args)
	}
	switch strings.ToLower(args[0]) {
	case "expiry":
		return expiryCommand(ctx, args[1:])
	case "pace":
		return paceCommand(ctx, args[1:])
	case "next":
		return next(args[1:])
	case "serve":
		return serve(ctx, args[1:])
	case "load":
		return load(ctx, args[1:])
	case "help":
		if len(args) == 1 {
			return demo(ctx, []string{"-h"})
		}
		return run(ctx, []string{args[1], "-h"})
	}
	return usagef("unknown command %q; want expiry, pace, next, serve, load, or none for the demo", args[0])
}
