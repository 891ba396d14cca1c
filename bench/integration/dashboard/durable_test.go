package dashboard

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/dashboard"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

func TestPayloadsAreHiddenUnlessAskedFor(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte("<u>" + secret))
	s := newSite(t)
	for _, target := range []string{"?", "durable?prefix=inv&", jobPage(failingJob) + "&"} {
		for _, format := range []string{"format=html", "format=json"} {
			if body := s.fetch(target+format, nil, http.StatusOK, "Müller"); strings.Contains(body, secret) || strings.Contains(body, encoded) {
				t.Errorf("%s shows the payload", target+format)
			}
		}
	}
	s.fetch(jobPage(failingJob), nil, http.StatusOK, "12 bytes, hidden")

	s = newSite(t, dashboard.WithPayloads())
	s.fetch(jobPage(failingJob), nil, http.StatusOK, "&lt;u&gt;"+secret)
	s.fetch(jobPage(failingJob)+"&format=json", nil, http.StatusOK, encoded)
}

func TestAJobThatNoReplicaCanRunShowsAsOverdue(t *testing.T) {
	s := newSite(t)
	due := trigger.At(time.Now().Add(-time.Hour))
	must(t, s.jobs.Put(t.Context(), durable.Job{Name: "orphan", Handler: "retired", Trigger: due}))
	if page := s.fetch("", nil, http.StatusOK); strings.Contains(page, "orphan") {
		t.Errorf("a job that has not waited yet is shown as trouble:\n%s", page)
	}
	_, err := s.db.Exec("UPDATE tickloop_jobs SET wake_at = next_at WHERE name = 'orphan'") // as if put an hour ago
	must(t, err)
	s.fetch("", nil, http.StatusOK, "Handler “retired” has 1 job due, the oldest for 60 min", "this replica lacks the handler", ">overdue<")
	s.fetch(jobPage("orphan"), nil, http.StatusOK, "Cannot run here")
}

func TestBadRequestsAboutDurableJobsChangeNothing(t *testing.T) {
	s := newSite(t, dashboard.WithActions())
	s.fetch("durable?cursor=%21", nil, http.StatusBadRequest, "“cursor”")
	s.fetch("durable?prefix=%E9", nil, http.StatusBadRequest, "“prefix”")
	s.fetch("durable?state=overdue", nil, http.StatusBadRequest, "“state”")
	s.fetch(jobPage("caf\xe9"), nil, http.StatusNotFound, `No durable job is named “caf\xe9”`)
	s.fetch("limit?handler=quick", nil, http.StatusMethodNotAllowed)
	s.fetch("limit?handler=quick", url.Values{}, http.StatusBadRequest, "“limit”")
	s.fetch("limit?handler=quick", url.Values{"limit": {"-3"}}, http.StatusBadRequest, "“limit”")

	rerun := func(scheduled string) url.Values { return url.Values{"action": {"rerun"}, "scheduled": {scheduled}} }
	s.fetch(jobPage("nightly"), rerun("yesterday"), http.StatusBadRequest, "“scheduled”")
	s.fetch(jobPage("nightly")+"&format=json", rerun("2020-01-01T12:34:56Z"), http.StatusConflict, "no occurrence")
	s.fetch(jobPage("nightly")+"&format=json", rerun("2020-01-01T12:34:56 01:00"), http.StatusConflict, "no occurrence")
	s.fetch(jobPage("nightly")+"&format=json", url.Values{"action": {"cancel"}}, http.StatusConflict, "not running")
	s.fetch(jobPage("nobody")+"&format=json", url.Values{"action": {"pause"}}, http.StatusNotFound, "no longer exists")
	s.fetch(jobPage("nightly"), nil, http.StatusOK, "No run has ended yet")
}

func TestADatabaseThatIsDownIsSaidToBe(t *testing.T) {
	s := newSite(t, dashboard.WithActions())
	must(t, s.db.Close())
	s.fetch("", nil, http.StatusOK, "The database cannot be reached", "Timers of this process")
	s.fetch("durable", nil, http.StatusServiceUnavailable, "The database cannot be reached")
	s.fetch(jobPage("done"), nil, http.StatusServiceUnavailable, "The database cannot be reached")
	s.fetch(jobPage("done")+"&format=json", url.Values{"action": {"run"}}, http.StatusServiceUnavailable, "The action failed")
	s.fetch("metrics", nil, http.StatusOK, "\ntickloop_durable_up 0\n", "\ntickloop_loop_up 1\n")
}
