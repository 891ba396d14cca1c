package dashboard_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/dashboard"
)

func TestItIsReadOnlyByDefault(t *testing.T) {
	inFakeTime(t, func(s *site) {
		job := s.every(time.Hour, succeed, loop.Name("tidy"))
		s.get("/job?name=tidy").want(http.StatusOK, "read only").wantNot("<button")
		s.post("/job?name=tidy", "action=pause").want(http.StatusForbidden, "WithActions")
		if job.Paused() {
			t.Error("the job was paused")
		}
	})
}

func TestNoActionComesFromAnotherSiteOrMethod(t *testing.T) {
	inFakeTime(t, func(s *site) {
		job := s.every(time.Hour, succeed, loop.Name("tidy"))
		const target, form = "/job?name=tidy", "action=pause"
		s.post(target, form, "Sec-Fetch-Site", "cross-site").want(http.StatusForbidden, "another site")
		s.post(target, form, "Sec-Fetch-Site", "same-site").want(http.StatusForbidden, "another site")
		s.post(target, form, "Origin", "https://other.example").want(http.StatusForbidden, "another site")
		s.do(http.MethodGet, target, form).want(http.StatusOK)
		s.do(http.MethodPut, target, form).want(http.StatusMethodNotAllowed)
		s.post("/jobs", form).want(http.StatusMethodNotAllowed)
		s.post(target, "action=delete").want(http.StatusBadRequest, "“action”")
		s.post(target, "").want(http.StatusBadRequest, "“action”")
		s.post(target, form+"&pad="+strings.Repeat("x", 1<<20)).want(http.StatusBadRequest, "too large")
		if job.Paused() {
			t.Error("the job was paused")
		}
	}, dashboard.WithActions())
}

// afterAction follows the redirect with the cookie, and checks that the page removes that.
func (r response) afterAction() response {
	r.Helper()
	r.want(http.StatusSeeOther)
	cookie := r.Result().Cookies()[0]
	page := r.follow(r.Header().Get("Location"), "Cookie", cookie.Name+"="+cookie.Value)
	if left := page.Result().Cookies(); len(left) != 1 || left[0].MaxAge >= 0 {
		r.Errorf("the notice would be shown again: %v", left)
	}
	return page
}

func TestAnActionSaysWhatItDidOrWhyNot(t *testing.T) {
	inFakeTime(t, func(s *site) {
		var runs atomic.Int32
		job := s.every(time.Hour, func(context.Context) error {
			runs.Add(1)
			time.Sleep(time.Minute)
			return nil
		}, loop.Name("caf\xe9/1"))
		const target = "/job?name=caf%E9%2F1"

		s.post(target, "action=+Pause+", "Sec-Fetch-Site", "same-origin").afterAction().want(http.StatusOK, "Paused.", ">Resume<")
		if !job.Paused() {
			t.Fatal("the job is not paused")
		}
		s.post(target, "action=resume").afterAction().want(http.StatusOK, "Resumed.", ">Pause<")
		s.post(target, "action=run").afterAction().want(http.StatusOK, "One run is queued")
		pass(time.Second)
		s.post(target, "action=run").afterAction().want(http.StatusOK, "Nothing was changed: the job is running")
		s.post(target+"&format=json", "action=run").want(http.StatusConflict, `"done": false`)
		pass(2 * time.Minute)
		if job.Paused() || runs.Load() != 1 {
			t.Errorf("paused: %v, runs: %d", job.Paused(), runs.Load())
		}
		s.post("/job?name=other", "action=run").want(http.StatusNotFound, "No job in memory")
	}, dashboard.WithActions())
}

func TestEveryResponseForbidsFramesAndOtherSources(t *testing.T) {
	inFakeTime(t, func(s *site) {
		for _, target := range []string{"/", "/jobs?format=json", "/metrics", "/icon.svg", "/nothing"} {
			header := s.get(target).Header()
			policy := header.Get("Content-Security-Policy")
			strict := strings.HasPrefix(policy, "default-src 'none';") && !strings.Contains(policy, "unsafe")
			unframed := strings.Contains(policy, "frame-ancestors 'none'") && header.Get("X-Frame-Options") == "DENY"
			if !strict || !unframed || header.Get("X-Content-Type-Options") != "nosniff" {
				t.Errorf("%s has the headers %v", target, header)
			}
		}
	})
}

func TestImportingItRegistersNothing(t *testing.T) {
	for _, target := range []string{"/", "/metrics", "/debug/vars"} {
		if _, pattern := http.DefaultServeMux.Handler(httptest.NewRequest(http.MethodGet, target, nil)); pattern != "" {
			t.Errorf("the default mux has %q", pattern)
		}
	}
}
