package suite

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// dashboardRow measures what looking at the dashboard costs a large program, on a new PostgreSQL.
//
// A page's time is the median of 51 requests over loopback, and the slowest of eight pages is shown.
// Lateness is that of 1 ms timers that follow one another, with no visitor and with one who asks for
// each page in turn without a pause. The visitor runs in the same process.
func dashboardRow(s Size) Row {
	n := s.count(1e6)
	r := Row{Name: "dashboard", Title: fmt.Sprintf("The dashboard of %s timers, %s jobs in memory and %s stored", short(n), short(n/10), short(n))}
	r.add("", ours, workload.Durable("-dashboard", fmt.Sprint("-stored=", n)))

	quick := report.Target{Bound: report.ValueBelow, Limit: float64(100 * time.Millisecond)}
	r.compare(timeOf("the slowest page", "", "page"), ours, "", quick)
	r.compare(timeOf("a scrape", "", "scrape"), ours, "", quick)
	r.compare(measure{"most that a request allocates", "", "allocated", report.Bytes}, ours, "", atMost(1e6))
	for _, percentile := range []string{"p50", "p99"} {
		lateness := func(condition string) report.Operand {
			return report.Metric(condition, ours, condition+" "+percentile)
		}
		r.Comparisons = append(r.Comparisons, report.Comparison{
			Label: "lateness of timers: " + percentile, Unit: report.Nanoseconds, Ours: lateness("visited"), Peer: lateness("alone"), Target: times(1),
		})
	}
	return r
}
