package dashboard

import (
	"context"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
)

const (
	// overdueAfter is how late a timer or a job in memory must be to count as a problem.
	overdueAfter = time.Second
	// troubleShown is how many jobs the overview names for each kind of trouble.
	troubleShown = 5
)

// overview is the first page. It says what is wrong before anything else.
type overview struct {
	Healthy  bool         `json:"healthy"`
	Problems []problem    `json:"problems"`
	Trouble  []jobRow     `json:"jobs_in_trouble"`
	Loop     loopFigures  `json:"loop"`
	Jobs     memoryCounts `json:"jobs_in_memory"`
	Handlers []handlerRow `json:"handlers,omitempty"`

	DurableDown bool `json:"durable_down,omitempty"`
}

type problem struct {
	Text string `json:"text"`
	Link string `json:"link,omitempty"`
}

type loopFigures struct {
	Closed     bool     `json:"closed"`
	Backend    string   `json:"backend"`
	Pending    int      `json:"pending"`
	Queued     int      `json:"queued"`
	Running    int      `json:"running"`
	Workers    int      `json:"workers"`
	Fired      uint64   `json:"fired"`
	Stalls     uint64   `json:"stalls"`
	Panics     uint64   `json:"panics"`
	Overdue    span     `json:"overdue_seconds"`
	BlockedBy  string   `json:"blocked_by,omitempty"`
	BlockedFor span     `json:"blocked_seconds,omitempty"`
	Lateness   lateness `json:"lateness"`
}

type handlerRow struct {
	Name      string `json:"name"`
	Due       int    `json:"due"`
	Running   int    `json:"running"`
	Retrying  int    `json:"retrying"`
	Failing   int    `json:"failing"`
	Stuck     int    `json:"stuck"`
	OldestDue span   `json:"oldest_due_seconds"`
	Limit     int    `json:"limit"` // across replicas; -1 if there is none
	RunsHere  bool   `json:"runs_here"`
	Bars      []bar  `json:"-"`
}

func (o *overview) heading() heading {
	title := "All is well"
	if !o.Healthy {
		title = count(len(o.Problems), "problem")
	}
	return heading{"overview.html", title, "overview"}
}

func (d *dashboard) overview(r request) (page, error) {
	o := &overview{Problems: []problem{}, Trouble: []jobRow{}}
	o.addLoop(d.loop.Stats(), d.loop.Backend(), d.loopClosed())

	var err error
	o.Jobs, o.Trouble, err = d.surveyMemory(r.Context())
	if err != nil {
		return nil, err
	}
	inMemory := func(n int, trouble string) {
		o.addJobProblem(n, "in memory", trouble, link("jobs", "state", trouble))
	}
	inMemory(o.Jobs.Stuck, stuck)
	inMemory(o.Jobs.Failing, failing)
	inMemory(o.Jobs.Overdue, overdue)

	if d.scheduler != nil {
		if err := d.addDurable(r.Context(), o); err != nil {
			o.DurableDown = true
			o.addProblem("", "%s", shorten(300, explain(err).Message))
		}
	}
	o.Trouble = worstFirst(o.Trouble)
	o.Healthy = len(o.Problems) == 0
	return o, nil
}

func (o *overview) addProblem(link, format string, args ...any) {
	o.Problems = append(o.Problems, problem{fmt.Sprintf(format, args...), link})
}

func (o *overview) addJobProblem(n int, which, trouble, link string) {
	if n == 1 {
		o.addProblem(link, "1 job %s is %s.", which, trouble)
	} else if n > 1 {
		o.addProblem(link, "%s jobs %s are %s.", thousands(n), which, trouble)
	}
}

func (o *overview) addLoop(s loop.Stats, backend loop.Backend, closed bool) {
	o.Loop = loopFigures{
		Closed: closed, Backend: backend.String(),
		Pending: s.Pending, Queued: s.Queued, Running: s.Running, Workers: s.Workers,
		Fired: s.Fired, Stalls: s.Stalls, Panics: s.Panics, Overdue: span(s.Overdue),
		BlockedBy: s.BlockedBy, BlockedFor: span(s.BlockedFor), Lateness: newLateness(s.Lateness),
	}
	switch {
	case closed:
		o.addProblem("", "The loop is closed, so no timer fires and no job runs in this process.")
	case s.Overdue > overdueAfter && s.BlockedBy != "":
		o.addProblem("", "Timers are up to %v late. They wait for %s, which has been running for %v.",
			span(s.Overdue), shorten(200, s.BlockedBy), span(s.BlockedFor))
	case s.Overdue > overdueAfter:
		o.addProblem("", "Timers are up to %v late.", span(s.Overdue))
	}
}

func (d *dashboard) addDurable(ctx context.Context, o *overview) error {
	handlers, err := d.handlers(ctx)
	if err != nil {
		return err
	}
	rows, err := d.durableTrouble(ctx, handlers)
	if err != nil {
		return err
	}
	o.Trouble = append(o.Trouble, rows...)
	for _, h := range handlers {
		o.addHandler(h)
	}
	plotBacklogs(o.Handlers)
	return nil
}

func (o *overview) addHandler(h durable.HandlerStatus) {
	o.Handlers = append(o.Handlers, handlerRow{
		Name: h.Handler, Due: h.Due, Running: h.Running, Retrying: h.Retrying, Failing: h.Failing, Stuck: h.Stuck,
		OldestDue: span(h.OldestDue), Limit: h.Limit, RunsHere: h.ReplicaLimit > 0,
	})
	which := "of " + quote(h.Handler)
	o.addJobProblem(h.Stuck, which, stuck, link("durable", "handler", h.Handler, "state", stuck))
	o.addJobProblem(h.Failing, which, failing, link("durable", "handler", h.Handler, "state", failing))
	if !fallsBehind(h) {
		return
	}
	var cause string
	switch {
	case h.Limit == 0:
		cause = " The handler is paused."
	case h.Limit > 0 && h.Running >= h.Limit:
		cause = " The handler is at its limit."
	case h.Running == 0 && h.ReplicaLimit == 0:
		cause = " None is running, and this replica lacks the handler."
	}
	o.addProblem(link("durable", "handler", h.Handler), "Handler %s has %s due, the oldest for %v.%s",
		quote(h.Handler), count(h.Due, "job"), span(h.OldestDue), cause)
}
