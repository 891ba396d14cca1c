package suite

import (
	"slices"
	"time"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// cronRows also measure the CPU time to parse and add daily jobs at random minutes.
func cronRows(s Size) []Row {
	n := s.count(1e4)
	add := Row{Name: "add-jobs", Title: "Add " + short(n) + " cron jobs to a running scheduler"}
	add.add("", ours, workload.AddJobs(workload.LoopJobs, n))
	add.add("", gocron, workload.AddJobs(workload.GocronJobs, n))
	add.addAside("", robfig, workload.AddJobs(workload.RobfigJobs, n))
	add.addAside("", quartz, workload.AddJobs(workload.QuartzJobs, n))
	total := timeOf("CPU in all", "", workload.CPU)
	add.compare(total, ours, gocron, times(10))
	add.compare(total, ours, robfig, noTarget)
	add.compare(total, ours, quartz, noTarget)
	return []Row{nextRow(s), add}
}

var dialects = [...]string{"jenkins", "eventbridge", "quartz", "spring", "systemd", "kubernetes"}

// nextSchedules are written for the peers, and in each of the dialects. An H has
// a range of one value, so that the answers can be checked against robfig/cron's.
var nextSchedules = []struct {
	variant    string
	spec       workload.Spec
	overQuartz report.Target
	texts      [len(dialects)]string
}{
	{"minutes", workload.Spec{Cron: "*/5 * * * *", Quartz: "0 0/5 * * * ?"}, noTarget, [...]string{
		"H(0-0),5/5 * * * *", "cron(0/5 * * * ? *)", "quartz(0 0/5 * * * ?)", "spring(0 */5 * * * *)", "OnCalendar=*:0/5",
		"kubernetes(*/5 * * * *)",
	}},
	{"weekdays", workload.Spec{Cron: "30 9 * * mon-fri", Quartz: "0 30 9 ? * MON-FRI"}, times(3), [...]string{
		"H(30-30) 9 * * 1-5", "cron(30 9 ? * 2-6 *)", "quartz(0 30 9 ? * 2-6)", "spring(0 30 9 * * 1-5)", "OnCalendar=Mon..Fri 09:30",
		"kubernetes(30 9 * * 1-5)",
	}},
	{"monthly", workload.Spec{Cron: "0 0 1 * *", Quartz: "0 0 0 1 * ?"}, noTarget, [...]string{
		"H(0-0) 0 1 * *", "cron(0 0 1 * ? *)", "quartz(0 0 0 1 * ? 2020-2099)", "spring(0 0 0 1 * *)", "OnCalendar=monthly",
		"kubernetes(0 0 1 * *)",
	}},
	// go-quartz v0.15.2 answers this one with 1 March of a common year, so it is left out.
	{"leap-day", workload.Spec{Cron: "0 0 29 2 *"}, noTarget, [...]string{
		"H(0-0) 0 29 2 *", "cron(0 0 29 2 ? 2020-2099)", "quartz(0 0 0 29 2 ?)", "spring(0 0 0 29 2 *)", "OnCalendar=*-02-29",
		"kubernetes(0 0 29 2 *)",
	}},
}

// nextRow asks for the next time after 2,048 random instants in four years, none within two hours of
// a change of clocks. Every answer is compared with robfig/cron's. Each schedule is also written in
// the other dialects, and set against robfig/cron on the crontab form.
func nextRow(s Size) Row {
	r := Row{Name: "cron", Title: "Cron Next in America/New_York"}
	span := s.span(60 * time.Millisecond)
	var ourCosts, robfigCosts, allocs []report.Operand
	addOurs := func(label, variant string, parse workload.Parser, spec workload.Spec) measure {
		r.add(variant, ours, workload.CronNext(parse, spec, span))
		allocs = append(allocs, measure{variant: variant, metric: workload.Allocs}.of(ours))
		return timeOf(label, variant, workload.CPU)
	}
	overRobfig := func(label string, ours, peer report.Operand, ratio float64) {
		r.Comparisons = append(r.Comparisons, report.Comparison{Label: label, Unit: report.Nanoseconds, Ours: ours, Peer: peer, Target: times(ratio)})
	}
	compareMeans := func(label string, costs []report.Operand) {
		overRobfig(label, report.Combine(ours, report.GeometricMean, costs...), report.Combine(robfig, report.GeometricMean, robfigCosts...), 10)
	}
	for _, v := range nextSchedules {
		cost := addOurs(v.spec.Cron, v.variant, workload.ParseTrigger, v.spec)
		r.add(v.variant, robfig, workload.CronNext(workload.ParseRobfig, v.spec, span))
		r.compare(cost, ours, robfig, times(3))
		if v.spec.Quartz != "" {
			r.add(v.variant, quartz, workload.CronNext(workload.ParseQuartz, v.spec, span))
			r.compare(cost, ours, quartz, v.overQuartz)
		}
		ourCosts, robfigCosts = append(ourCosts, cost.of(ours)), append(robfigCosts, cost.of(robfig))
	}
	compareMeans("geometric mean", ourCosts)
	for d, dialect := range dialects {
		var costs []report.Operand
		for i, v := range nextSchedules {
			cost := addOurs(v.texts[d], v.variant+"-"+dialect, workload.ParseDialect(v.texts[d]), v.spec).of(ours)
			overRobfig(v.texts[d], cost, robfigCosts[i], 3)
			costs = append(costs, cost)
		}
		compareMeans(dialect+": geometric mean", costs)
	}
	r.Comparisons = append(r.Comparisons, report.Comparison{
		Label: "most allocations", Unit: report.Allocations, Target: atMost(0),
		Ours: report.Combine(ours, slices.Max[[]float64], allocs...),
	})
	return r
}
