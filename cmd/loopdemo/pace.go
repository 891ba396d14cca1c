package main

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop/local"
)

const paceHelp = `Usage: loopdemo pace [flags]

Sends evenly spaced UDP packets from one goroutine to a socket of its own on 127.0.0.1: first by
a local.Queue, then by a time.Timer. It shows how late they left.
`

const defaultGap, defaultPacing = 200 * time.Microsecond, time.Second

func paceCommand(ctx context.Context, args []string) error {
	gap, duration := defaultGap, defaultPacing
	flags := newFlagSet("loopdemo pace", paceHelp)
	flags.duration(&gap, "gap", 20*time.Microsecond, 10*time.Millisecond, "the `duration` from one packet to the next")
	flags.duration(&duration, "duration", 20*time.Millisecond, time.Minute, "send for this `duration` on each side")
	if err := flags.parse(args); err != nil {
		return err
	}
	return showPacing(ctx, gap, duration)
}

func showPacing(ctx context.Context, gap, duration time.Duration) error {
	sink, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer sink.Close()
	conn, err := net.Dial("udp4", sink.LocalAddr().String())
	if err != nil {
		return err
	}
	defer conn.Close()
	packets := int(duration / gap)
	fmt.Printf("Pacing: %s UDP packets, %v apart, from one goroutine\n\n", grouped(packets), gap)

	q, flow := local.New[struct{}](), new(local.Timer[struct{}])
	defer q.Close()
	ours, err := pace(ctx, "local.Queue", conn, packets, gap, func(due time.Time) {
		for q.ResetAt(flow, due); q.Len() > 0; {
			<-q.C()
			for range q.Due(time.Now()) {
			}
		}
	})
	if err != nil {
		return err
	}
	timer := time.NewTimer(0)
	theirs, err := pace(ctx, "time.Timer", conn, packets, gap, func(due time.Time) {
		timer.Reset(time.Until(due))
		<-timer.C
	})
	if err != nil {
		return err
	}
	behind := func(sorted []time.Duration) string {
		within, _ := slices.BinarySearch(sorted, gap)
		return fmt.Sprintf("%.1f%%", 100*float64(len(sorted)-within)/float64(len(sorted)))
	}
	fmt.Println()
	printRow("", "local.Queue", "time.Timer")
	printRow("median lateness", rounded(quantile(ours, 0.5)), rounded(quantile(theirs, 0.5)))
	printRow("99% were within", rounded(quantile(ours, 0.99)), rounded(quantile(theirs, 0.99)))
	printRow("a whole gap late", behind(ours), behind(theirs))
	return nil
}

// pace returns how late each packet left, sorted.
func pace(ctx context.Context, name string, conn net.Conn, packets int, gap time.Duration, waitUntil func(time.Time)) ([]time.Duration, error) {
	fmt.Printf("  %-16s sending", name)
	lateness, packet := make([]time.Duration, 0, packets), make([]byte, 1200)
	for due, shown := time.Now(), progress(0); shown.advance(len(lateness), packets); {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		due = due.Add(gap)
		waitUntil(due)
		lateness = append(lateness, time.Since(due))
		if _, err := conn.Write(packet); err != nil {
			return nil, err
		}
	}
	slices.Sort(lateness)
	return lateness, nil
}
