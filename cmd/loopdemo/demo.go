package main

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/tickloop/tickloop/loop"
)

const demoHelp = `Usage:
  loopdemo [flags]             measure timers, pacing and mass expiry, then run three jobs
  loopdemo expiry [flags]      let half a million keys expire together, beside time.AfterFunc
  loopdemo pace [flags]        send packets 200µs apart, beside time.Timer
  loopdemo next SPEC [flags]   list the next times of a cron schedule
  loopdemo serve [flags]       run a TCP echo server that drops idle connections
  loopdemo load [flags]        connect to that server and check which ones it drops

Each command has its own -h. With no command, loopdemo holds a million timers and fires some
of them, first on tickloop and then on the standard library. Short runs of pace and expiry
follow. It takes some seconds.
`

// mostDemoKeys keeps the standard library's side of the plain demo well below a gigabyte.
const mostDemoKeys = 200_000

func demo(ctx context.Context, args []string) error {
	timers, backend := 1_000_000, loop.Auto
	flags := newFlagSet("loopdemo", demoHelp)
	flags.count(&timers, "timers", 100, 5_000_000, "the `number` of timers to hold, from 100 to 5,000,000")
	flags.backend(&backend)
	if err := flags.parse(args); err != nil {
		return err
	}
	l, err := newLoop(backend)
	if err != nil {
		return err
	}
	defer l.Close()

	fmt.Printf("tickloop on the %s backend (%s/%s, %s, GOMAXPROCS %d)\n\n",
		l.Backend(), runtime.GOOS, runtime.GOARCH, runtime.Version(), runtime.GOMAXPROCS(0))
	fmt.Printf("Holding %s timers due in 10 to 20 minutes, on each engine in turn...\n", grouped(timers))
	work := newWorkload(timers)
	ours, err := measure(ctx, work, func(d time.Duration, f func()) *loop.Timer { return l.AfterFunc(d, f) })
	if err != nil {
		return err
	}
	theirs, err := measure(ctx, work, time.AfterFunc)
	if err != nil {
		return err
	}
	printCosts(ours, theirs)
	printLateness(ours.lateness, theirs.lateness)
	fmt.Println()
	if err := showPacing(ctx, defaultGap, defaultPacing/4); err != nil {
		return err
	}
	fmt.Println()
	if err := showExpiry(ctx, l, min(timers/5, mostDemoKeys)); err != nil {
		return err
	}
	return showJobs(ctx, backend)
}
