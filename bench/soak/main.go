// Soak holds a million timers and a thousand jobs under random load from many goroutines, and
// checks every arming: none may fire early, be lost, fire twice or overlap its own callback.
// Beside them, each value of an expiry.Map must leave exactly once, and none expire early.
// It ends by itself, with status 1 if a promise was broken.
//
//	go -C bench run ./soak -duration 10m -backend epoll
//
// The race detector is slow on so much memory. With it, hold fewer timers:
//
//	go -C bench run -race ./soak -duration 2m -timers 50000
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"
)

func main() {
	c := defaults()
	flag.DurationVar(&c.duration, "duration", c.duration, "how long to keep up the load")
	flag.TextVar(&c.backend, "backend", c.backend, "the loop's backend, by `name`: auto, epoll or wheel")
	flag.IntVar(&c.timers, "timers", c.timers, "how many timers and idle timeouts")
	flag.IntVar(&c.jobs, "jobs", c.jobs, "how many jobs")
	flag.IntVar(&c.keys, "keys", c.keys, "how many keys the expiry.Map may have")
	flag.IntVar(&c.drivers, "goroutines", c.drivers, "how many goroutines work on the timers")
	flag.Uint64Var(&c.seed, "seed", 0, "seeds the choice of calls and delays; 0 picks one")
	flag.DurationVar(&c.progress, "progress", c.progress, "how often to audit the books and print a line")
	flag.DurationVar(&c.patience, "patience", c.patience, "how late an expiry must be to count as lost")
	flag.Parse()
	err := c.validate()
	if flag.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q", flag.Arg(0))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(2)
	}
	if c.seed == 0 {
		c.seed = uint64(rand.Uint32())
	}

	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals) // the first Ctrl-C goes on to the drain; a second kills

	// A deadlock in the engine would hang the audit too.
	time.AfterFunc(c.duration+3*c.patience+2*time.Minute, func() {
		debug.SetTraceback("all")
		panic("soak: the run did not end")
	})
	if err := run(ctx, c, os.Stdout); err != nil {
		fmt.Fprintf(os.Stderr, "soak: FAILED with -seed %d: %v\n", c.seed, err)
		os.Exit(1)
	}
}
