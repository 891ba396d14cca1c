package dashboard

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

func (s *site) scrape() map[string]*dto.MetricFamily {
	s.Helper()
	text := s.fetch("metrics", nil, http.StatusOK)
	problems, err := promlint.New(strings.NewReader(text)).Lint()
	if err != nil || len(problems) > 0 {
		s.Fatalf("the linter found %v, %v in:\n%s", problems, err, text)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	must(s.T, err)
	return families
}

func TestPrometheusReadsTheMetrics(t *testing.T) {
	s := newSite(t)
	must(t, s.jobs.LimitHandler(t.Context(), "quick", 7))
	families := s.scrape()
	got := map[string]float64{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			key := strings.TrimPrefix(name, "tickloop_")
			for _, label := range metric.GetLabel() {
				key += " " + label.GetValue()
			}
			got[key] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
		}
	}
	for key, want := range map[string]float64{
		"loop_up": 1, "durable_up": 1, "jobs waiting": 1, "job_runs_total": 1,
		"durable_jobs_failing invoice": 1, "durable_jobs_failing quick": 0, "durable_jobs_running slow": 1,
		"durable_jobs_stuck deaf": 1, "durable_jobs_retrying flaky": 1, "durable_handler_limit quick": 7,
		"durable_attempts_total invoice failed": 1, "durable_attempts_total " + oddHandler + " succeeded": 1,
	} {
		if value, found := got[key]; !found || value != want {
			t.Errorf("%q is %v (found: %v), want %v", key, value, found, want)
		}
	}
	lateness := families["tickloop_lateness_seconds"].GetMetric()[0].GetHistogram()
	buckets := lateness.GetBucket()
	if lateness.GetSampleCount() == 0 || buckets[len(buckets)-1].GetCumulativeCount() != lateness.GetSampleCount() {
		t.Errorf("the histogram is %v", lateness)
	}
}

func TestStoredJobsCannotAddSeriesWithoutEnd(t *testing.T) {
	s := newSite(t)
	var jobs []durable.Job
	for i := range 500 {
		jobs = append(jobs, durable.Job{Name: fmt.Sprint("job", i), Handler: fmt.Sprint("a", i), Trigger: trigger.At(time.Now().Add(time.Hour))})
	}
	must(t, s.jobs.Put(t.Context(), jobs...))
	series := s.scrape()["tickloop_durable_jobs_failing"].GetMetric()
	if len(series) != 200 || !strings.Contains(fmt.Sprint(series), "invoice") {
		t.Errorf("%d series; want 200, with this replica's handlers among them", len(series))
	}
}

func TestTheManualNamesOnlyMetricsThatExist(t *testing.T) {
	s := newSite(t)
	must(t, s.jobs.LimitHandler(t.Context(), "quick", 7))
	families := s.scrape()
	manual, err := os.ReadFile("../../../docs/dashboard.md")
	must(t, err)
	names := regexp.MustCompile(`tickloop_\w+`).FindAllString(string(manual), -1)
	if len(names) == 0 {
		t.Fatal("the manual names no metric")
	}
	for _, name := range names {
		if families[strings.TrimSuffix(name, "_bucket")] == nil {
			t.Errorf("there is no metric %s", name)
		}
	}
}
