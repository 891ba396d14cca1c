package dashboard_test

import (
	"context"
	"encoding/json"
	"html"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/dashboard"
)

const prefix = "/ops/a.b/timers"

// A site is a loop, and its dashboard under a prefix.
type site struct {
	*testing.T
	loop    *loop.Loop
	handler http.Handler
}

func newSite(t *testing.T, loopOpts []loop.Option, opts ...dashboard.Option) *site {
	l, err := loop.New(append(loopOpts, loop.WithLogger(slog.New(slog.DiscardHandler)))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return &site{t, l, http.StripPrefix(prefix, dashboard.New(l, opts...))}
}

func inFakeTime(t *testing.T, test func(*site), opts ...dashboard.Option) {
	synctest.Test(t, func(t *testing.T) { test(newSite(t, nil, opts...)) })
}

func onBothBackends(t *testing.T, test func(*site)) {
	backends := []loop.Backend{loop.Wheel}
	if runtime.GOOS == "linux" {
		backends = append(backends, loop.Epoll)
	}
	for _, backend := range backends {
		t.Run(backend.String(), func(t *testing.T) {
			t.Parallel()
			test(newSite(t, []loop.Option{loop.WithBackend(backend)}))
		})
	}
}

// pass lets fake time go by.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func succeed(context.Context) error { return nil }

func (s *site) every(d time.Duration, f loop.JobFunc, opts ...loop.JobOption) *loop.Job {
	s.Helper()
	job, err := s.loop.Every(d, f, opts...)
	if err != nil {
		s.Fatal(err)
	}
	return job
}

type response struct {
	*site
	*httptest.ResponseRecorder
	url *url.URL
}

// do takes a target below the prefix, and pairs of a header's name and value.
func (s *site) do(method, target, form string, headers ...string) response {
	request := httptest.NewRequest(method, prefix+target, strings.NewReader(form))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	r := response{s, httptest.NewRecorder(), request.URL}
	s.handler.ServeHTTP(r.ResponseRecorder, request)
	return r
}

func (s *site) get(target string, headers ...string) response {
	return s.do(http.MethodGet, target, "", headers...)
}

func (s *site) post(target, form string, headers ...string) response {
	return s.do(http.MethodPost, target, form, headers...)
}

// follow resolves an address as a browser does.
func (r response) follow(address string, headers ...string) response {
	r.Helper()
	resolved, err := r.url.Parse(address)
	if err != nil {
		r.Fatal(err)
	}
	target, inside := strings.CutPrefix(resolved.String(), prefix+"/")
	if !inside {
		r.Fatalf("%s leads from %s to %s, outside the dashboard", address, r.url, resolved)
	}
	return r.get("/"+target, headers...)
}

var linkPattern = regexp.MustCompile(`(?:href|src)="([^"#][^"]*)"`)

func (r response) links() (addresses []string) {
	for _, match := range linkPattern.FindAllStringSubmatch(r.Body.String(), -1) {
		addresses = append(addresses, html.UnescapeString(match[1]))
	}
	return addresses
}

func (r response) want(status int, texts ...string) response {
	r.Helper()
	if r.Code != status {
		r.Fatalf("%s: status %d, want %d:\n%s", r.url, r.Code, status, r.Body)
	}
	for _, text := range texts {
		if !strings.Contains(html.UnescapeString(r.Body.String()), text) {
			r.Fatalf("%s lacks %q:\n%s", r.url, text, r.Body)
		}
	}
	return r
}

func (r response) wantNot(texts ...string) response {
	r.Helper()
	for _, text := range texts {
		if strings.Contains(r.Body.String(), text) {
			r.Fatalf("%s has %q:\n%s", r.url, text, r.Body)
		}
	}
	return r
}

type listed struct {
	Name, Link, State string
	Trouble           []string
}

// document has the fields of the JSON pages that the tests look at.
type document struct {
	Healthy  bool
	Trouble  []listed `json:"jobs_in_trouble"`
	Jobs     []listed
	NextPage string `json:"next_page"`
	Upcoming []time.Time
	Zone     string
}

func (s *site) json(target string) (d document) {
	s.Helper()
	r := s.get(target, "Accept", "application/json").want(http.StatusOK)
	if err := json.Unmarshal(r.Body.Bytes(), &d); err != nil {
		s.Fatal(err)
	}
	return d
}
