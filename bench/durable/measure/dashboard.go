package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/dashboard"
	"github.com/tickloop/tickloop/trigger"
)

var dashboardPages = []string{
	"/", "/jobs", "/jobs?state=failing", "/job?name=job-1",
	"/durable", "/durable?state=failing", "/durable?handler=count&prefix=8", "/durable-job?name=daily",
}

// browse serves the dashboard of a loop that holds n timers and a tenth as many jobs. It times each
// page and a scrape. It then compares the lateness of timers with and without a visitor.
func (q *durableQueue) browse(ctx context.Context, n int) (map[string]float64, error) {
	l := loop.Default()
	if err := q.failJobs(ctx); err != nil {
		return nil, err
	}
	if err := populate(l, n); err != nil {
		return nil, err
	}
	server := httptest.NewServer(dashboard.New(l, dashboard.WithDurable(q.producer)))
	defer server.Close()

	sample := map[string]float64{}
	everything := append(slices.Clone(dashboardPages), "/metrics")
	for _, path := range everything {
		took, allocated, err := requestCost(server.URL + path)
		if err != nil {
			return nil, err
		}
		kind := "page"
		if path == "/metrics" {
			kind = "scrape"
		}
		sample[kind] = max(sample[kind], float64(took))
		sample["allocated"] = max(sample["allocated"], allocated)
	}

	// The two conditions take turns, so that the machine's drift falls on both alike.
	var alone, visited []time.Duration
	for _, path := range everything {
		alone = append(alone, chainLateness(l, n)...)
		visit, leave := context.WithCancel(ctx)
		failure := make(chan error)
		go func() { failure <- fetchUntil(visit, server.URL+path) }()
		visited = append(visited, chainLateness(l, n)...)
		leave()
		if err := <-failure; err != nil {
			return nil, err
		}
	}
	for name, lateness := range map[string][]time.Duration{"alone": alone, "visited": visited} {
		slices.Sort(lateness)
		sample[name+" p50"], sample[name+" p99"] = float64(lateness[len(lateness)/2]), float64(lateness[len(lateness)*99/100])
	}
	return sample, nil
}

func populate(l *loop.Loop, n int) error {
	for i := range n {
		l.AfterFunc(time.Hour+time.Duration(i)*time.Millisecond, func() {})
	}
	daily := trigger.Must(trigger.Every(24 * time.Hour))
	for i := range max(n/10, 2) {
		if _, err := l.Schedule(daily, func(context.Context) error { return nil }, loop.Name(fmt.Sprint("job-", i))); err != nil {
			return err
		}
	}
	runtime.GC()
	return nil
}

// requestCost returns the median time of a request, and the bytes that one allocates in client and server.
func requestCost(url string) (took time.Duration, allocated float64, err error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	requests := 0
	took, err = medianTime(func() error {
		requests++
		return fetch(url)
	})
	runtime.ReadMemStats(&after)
	return took, float64(after.TotalAlloc-before.TotalAlloc) / float64(requests), err
}

func fetchUntil(ctx context.Context, url string) error {
	for ctx.Err() == nil {
		if err := fetch(url); err != nil {
			return err
		}
	}
	return nil
}

func fetch(url string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// chainLateness runs timers of 1 ms one after another, fewer of them on a smaller loop.
func chainLateness(l *loop.Loop, timers int) []time.Duration {
	lateness := make([]time.Duration, max(timers/5000, 5))
	fired := make(chan time.Duration)
	for i := range lateness {
		due := time.Now().Add(time.Millisecond)
		l.AfterFunc(time.Millisecond, func() { fired <- time.Since(due) })
		lateness[i] = <-fired
	}
	return lateness
}
