package suite

import (
	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// echoRow has a trial for each form of IdleListener, wrapped and unwrapped. A trial starts a process
// for that server and for each of its two peers. The heap is what a server holds for each open
// connection, its goroutine's buffer included.
//
// The client sweeps one server's connections with a 64-byte request each, then another's, in random
// order, so that drift falls on all alike. Throughput is that of the middle half of a server's
// sweeps. The ratio is the median of the rounds' ratios, and need not equal the ratio of the two
// medians. The client needs three descriptors per connection, 15,000 in all.
func echoRow(s Size) Row {
	conns := s.count(5000)
	r := Row{Name: "echo", Title: "Echo server with an idle timeout, " + short(conns) + " connections"}
	for _, form := range []struct{ variant, kind, prefix string }{
		{"", workload.EchoLoop, ""},
		{"unwrapped", workload.EchoUnwrapped, "unwrapped: "},
	} {
		r.add(form.variant, ours, workload.Echo(form.kind, conns, s.steps(28)))
		compare := func(label, metric string, unit report.Unit, peer string, target report.Target) {
			of := func(kind string) report.Operand {
				return report.Metric(kind, report.Key(form.variant, ours), workload.EchoMetric(kind, metric))
			}
			r.Comparisons = append(r.Comparisons, report.Comparison{
				Label: form.prefix + label, Unit: unit, Ours: of(form.kind), Peer: of(peer), Target: target, Paired: true,
			})
		}
		compare("requests", workload.Throughput, report.PerSecond, workload.EchoDeadline, times(1))
		compare("requests", workload.Throughput, report.PerSecond, workload.EchoNone, times(0.98))
		compare("server CPU each", workload.CPU, report.Nanoseconds, workload.EchoDeadline, noTarget)
		compare("server CPU each", workload.CPU, report.Nanoseconds, workload.EchoNone, noTarget)
		compare("heap for each connection", workload.Bytes, report.Bytes, workload.EchoNone, noTarget)
	}
	return r
}
