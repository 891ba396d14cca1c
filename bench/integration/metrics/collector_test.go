package metrics

import (
	"encoding/json"
	"expvar"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tickloop/tickloop/bench/integration/internal/echotest"
	"github.com/tickloop/tickloop/loop"
)

// scrape fetches what handler serves, over loopback.
func scrape(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s, %v: %s", response.Status, err, body)
	}
	return string(body)
}

func wantScraped(t *testing.T, l *loop.Loop, lines ...string) {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	prometheus.WrapRegistererWith(prometheus.Labels{"loop": "a"}, registry).MustRegister(NewCollector(l))
	page := scrape(t, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	for _, line := range lines {
		if !strings.Contains(page, "\ntickloop_"+line+"\n") {
			t.Fatalf("no line tickloop_%s in:\n%s", line, page)
		}
	}
}

// lateLoop returns a closed loop whose timers were late by 0, 0, 3 ms and 10 s. One panicked.
func lateLoop(t *testing.T) (l *loop.Loop) {
	synctest.Test(t, func(t *testing.T) {
		var err error
		if l, err = loop.New(loop.WithWorkers(1), loop.WithLogger(slog.New(slog.DiscardHandler))); err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		l.AfterFunc(time.Second, func() { panic("on purpose") })
		l.AfterFunc(2*time.Second, func() { time.Sleep(4 * time.Millisecond) })
		l.AfterFunc(2*time.Second+time.Millisecond, func() { time.Sleep(10 * time.Second) })
		l.AfterFunc(2*time.Second+4*time.Millisecond, func() {})
		time.Sleep(time.Minute)
	})
	return l
}

func TestScrapeOfALiveLoop(t *testing.T) {
	echotest.EachBackend(t, func(t *testing.T, l *loop.Loop) {
		l.AfterFunc(time.Hour, func() {})
		l.IdleFunc(time.Hour, func() {})
		started := make(chan struct{})
		l.AfterFunc(0, func() { close(started); <-l.Done() })
		echotest.Receive(t, started)
		wantScraped(t, l, `pending{loop="a"} 2`, `queued{loop="a"} 0`, `running{loop="a"} 1`, `fired_total{loop="a"} 1`)
	})
}

func TestScrapeOfTheLatenessHistogram(t *testing.T) {
	wantScraped(t, lateLoop(t),
		`fired_total{loop="a"} 4`,
		`panics_total{loop="a"} 1`,
		`lateness_seconds_bucket{loop="a",le="1e-06"} 2`,
		`lateness_seconds_bucket{loop="a",le="0.002048"} 2`,
		`lateness_seconds_bucket{loop="a",le="0.004096"} 3`,
		`lateness_seconds_bucket{loop="a",le="4.194304"} 3`,
		`lateness_seconds_bucket{loop="a",le="+Inf"} 4`,
		`lateness_seconds_sum{loop="a"} 10.003`,
		`lateness_seconds_count{loop="a"} 4`,
	)
}

func TestEveryFigureIsExportedAndAStallShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, err := loop.New(loop.WithWorkers(1), loop.WithLogger(slog.New(slog.DiscardHandler)))
		if err != nil {
			t.Fatal(err)
		}
		defer l.Close()
		l.AfterFunc(time.Second, func() { <-l.Done() })
		l.AfterFunc(2*time.Second, func() {})
		time.Sleep(5 * time.Second)

		registry := prometheus.NewRegistry()
		registry.MustRegister(NewCollector(l))
		families, err := registry.Gather()
		if want := reflect.TypeFor[loop.Stats]().NumField(); err != nil || len(families) != want {
			t.Fatalf("%d metrics for %d fields of Stats, error %v", len(families), want, err)
		}
		gauges := map[string]float64{}
		for _, family := range families {
			gauges[family.GetName()] = family.GetMetric()[0].GetGauge().GetValue()
		}
		if got := gauges["tickloop_overdue_seconds"]; got != 3 {
			t.Errorf("overdue for %v s, want 3", got)
		}
	})
}

var publishedLoop *loop.Loop

// A name can be published once in a process, however often the test runs.
func init() { expvar.Publish("timers", expvar.Func(func() any { return publishedLoop.Stats() })) }

func TestExpvarPublishesEveryFigure(t *testing.T) {
	publishedLoop = lateLoop(t)
	var vars struct{ Timers loop.Stats }
	if err := json.Unmarshal([]byte(scrape(t, expvar.Handler())), &vars); err != nil {
		t.Fatal(err)
	}
	if want := publishedLoop.Stats(); vars.Timers != want || want.Fired != 4 {
		t.Errorf("published %+v, want %+v with 4 fired", vars.Timers, want)
	}
}
