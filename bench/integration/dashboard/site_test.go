package dashboard

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/dashboard"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

const (
	failingJob = `invoice/../2027 <b>"Müller" & Co`
	failure    = "the bank answered <i>503</i>"
	secret     = "card-4111"
	oddHandler = "odd \"name\" \\ of\na handler"
)

// A site is a loop and a scheduler with jobs in every state, and their dashboard on loopback.
type site struct {
	*testing.T
	url      string
	loop     *loop.Loop
	db       *sql.DB
	jobs     *durable.Scheduler
	fixed    atomic.Bool  // makes the failing job succeed
	invoices atomic.Int32 // calls of that job
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSite(t *testing.T, opts ...dashboard.Option) *site {
	s, quiet := &site{T: t}, slog.New(slog.DiscardHandler)
	var err error
	s.loop, err = loop.New(loop.WithLogger(quiet))
	must(t, err)
	s.db, err = sql.Open("sqlite", filepath.Join(t.TempDir(), "jobs.db"))
	must(t, err)
	succeed := func(context.Context, durable.Run) error { return nil }
	s.jobs, err = durable.Open(t.Context(), s.loop, durable.SQLite(s.db), map[string]durable.Handler{
		"quick": succeed, oddHandler: succeed,
		"invoice": func(context.Context, durable.Run) error {
			s.invoices.Add(1)
			if s.fixed.Load() {
				return nil
			}
			return errors.New(failure)
		},
		"flaky": func(context.Context, durable.Run) error { return errors.New(strings.Repeat("timeout", 200)) },
		"slow": func(ctx context.Context, _ durable.Run) error {
			select {
			case <-ctx.Done():
			case <-t.Context().Done():
			}
			return ctx.Err()
		},
		"deaf": func(context.Context, durable.Run) error { <-t.Context().Done(); return nil },
	}, durable.WithLogger(quiet))
	must(t, err)

	mux := http.NewServeMux()
	mux.Handle("/ops/timers/", http.StripPrefix("/ops/timers", dashboard.New(s.loop, append(opts, dashboard.WithDurable(s.jobs))...)))
	server := httptest.NewServer(mux)
	s.url = server.URL + "/ops/timers/"
	t.Cleanup(func() {
		server.Close()
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = s.jobs.Shutdown(ctx) // a test may have closed the database
		s.loop.Close()
		s.db.Close()
	})
	s.putJobs()
	return s
}

func (s *site) putJobs() {
	now := trigger.At(time.Time{})
	nightly := trigger.Must(trigger.Cron("TZ=Europe/Berlin 30 2 * * *"))
	jobs := []durable.Job{
		{Name: failingJob, Handler: "invoice", Trigger: now, Payload: []byte("<u>" + secret)},
		{Name: "done", Handler: "quick", Trigger: now},
		{Name: "odd", Handler: oddHandler, Trigger: now},
		{Name: "nightly", Handler: "quick", Trigger: nightly},
		{Name: "running", Handler: "slow", Trigger: now},
		{Name: "stuck", Handler: "deaf", Trigger: now, Timeout: time.Millisecond},
		{Name: strings.Repeat("W", 512), Handler: "flaky", Trigger: now, Retry: durable.Retry{Attempts: 3, First: time.Hour, Longest: time.Hour}},
	}
	for i := range 30 {
		jobs = append(jobs, durable.Job{Name: fmt.Sprintf("100%%_%02d", i), Handler: "quick", Trigger: nightly})
	}
	must(s.T, s.jobs.Put(s.Context(), jobs...))
	_, err := s.loop.Every(time.Hour, func(context.Context) error { return nil }, loop.Name("caf\xe9/cache"), loop.RunAtStart())
	must(s.T, err)

	s.await(failingJob, func(j durable.Status) bool { return j.Failing })
	s.await("done", func(j durable.Status) bool { return j.Finished })
	s.await("odd", func(j durable.Status) bool { return j.Finished })
	s.await("running", func(j durable.Status) bool { return j.Running })
	s.await("stuck", func(j durable.Status) bool { return j.Current.PastTimeout })
	s.await(strings.Repeat("W", 512), func(j durable.Status) bool { return j.State == durable.Retrying })
}

func (s *site) eventually(what string, holds func() bool) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("waited a minute for %s", what)
		}
	}
}

func (s *site) await(name string, holds func(durable.Status) bool) {
	s.Helper()
	s.eventually("a change of job "+name, func() bool {
		status, err := s.jobs.Get(s.Context(), name)
		must(s.T, err)
		return holds(status)
	})
}

func jobPage(name string) string { return "durable-job?name=" + url.QueryEscape(name) }

// fetch sends a GET, or with a form a POST, and checks the answer.
func (s *site) fetch(target string, form url.Values, status int, texts ...string) string {
	s.Helper()
	var response *http.Response
	var err error
	if form == nil {
		response, err = http.Get(s.url + target)
	} else {
		response, err = http.PostForm(s.url+target, form)
	}
	must(s.T, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(s.T, err)
	if response.StatusCode != status {
		s.Fatalf("%s: status %d, want %d:\n%s", target, response.StatusCode, status, body)
	}
	s.wantIn(string(body), texts...)
	return string(body)
}

func (s *site) wantIn(page string, texts ...string) {
	s.Helper()
	for _, text := range texts {
		if !strings.Contains(page, text) {
			s.Fatalf("no %q in:\n%s", text, page)
		}
	}
}
