package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/trigger"
)

// A job in memory is in one of these states. Durable jobs have the same, and "done".
const (
	waiting  = "waiting"
	running  = "running"
	retrying = "retrying"
	paused   = "paused"
)

var memoryStates = []string{stuck, failing, overdue, retrying, running, waiting, paused}

func stateOf(s *loop.JobStatus) string {
	switch {
	case s.Running > 0:
		return running
	case s.Paused:
		return paused
	case s.Retrying:
		return retrying
	}
	return waiting
}

// nextRun is when the job should next start, a retry included.
func nextRun(s *loop.JobStatus) time.Time {
	if s.Retrying && !s.Paused {
		return s.RetryAt
	}
	return s.Next
}

func memoryTrouble(s *loop.JobStatus, now time.Time) []string {
	next := nextRun(s)
	return troubleOf(s.PastTimeout, s.Failing, !next.IsZero() && now.Sub(next) > overdueAfter)
}

// memoryJobLink prefers the name, which means the same job after a restart.
func memoryJobLink(s loop.JobStatus) string {
	if s.Name == "" {
		return link("job", "id", strconv.FormatUint(s.ID, 10))
	}
	return link("job", "name", s.Name)
}

func memoryRow(s loop.JobStatus, now time.Time) jobRow {
	row := jobRow{
		Name: s.Name, Link: memoryJobLink(s), State: stateOf(&s), Trouble: memoryTrouble(&s, now),
		Schedule: fmt.Sprintf("every %v", s.Period), Next: nextRun(&s),
	}
	if s.Trigger != nil {
		row.Schedule = trigger.Describe(s.Trigger)
	}
	if s.LastError != nil && (s.Failing || s.Retrying) {
		row.Error, row.FailedAt = s.LastError.Error(), s.LastErrorAt
	}
	return row
}

// eachMemoryJob visits every job without holding them all. The status is valid only during the visit.
func (d *dashboard) eachMemoryJob(ctx context.Context, visit func(*loop.Job, *loop.JobStatus)) error {
	select {
	case d.scanning <- struct{}{}:
		defer func() { <-d.scanning }()
	case <-ctx.Done():
		return refuse(http.StatusServiceUnavailable, "Too many requests are reading the jobs. Try again.")
	}
	// Go runs timers only between goroutines, so a long scan would hold up those of its processor.
	const yieldEvery = 256
	var status loop.JobStatus
	visited := 0
	for job := range d.loop.AllJobs() {
		status = job.Status()
		visit(job, &status)
		visited++
		if visited%yieldEvery == 0 {
			runtime.Gosched()
		}
	}
	return nil
}

// A listPosition is a place in the order of name and then of ID.
type listPosition struct {
	name string
	id   uint64
}

func (p listPosition) before(s *loop.JobStatus) bool {
	return cmp.Or(strings.Compare(p.name, s.Name), cmp.Compare(p.id, s.ID)) < 0
}

// firstJobs keeps the first few of the jobs that it is offered, in the order of the list.
type firstJobs struct {
	limit int
	kept  []loop.JobStatus
}

func (f *firstJobs) offer(s *loop.JobStatus) {
	at := listPosition{s.Name, s.ID}
	i := len(f.kept)
	for i > 0 && at.before(&f.kept[i-1]) {
		i--
	}
	if i < f.limit {
		f.kept = slices.Insert(f.kept[:min(len(f.kept), f.limit-1)], i, *s)
	}
}

func (f *firstJobs) rows(now time.Time) []jobRow {
	rows := make([]jobRow, len(f.kept))
	for i, s := range f.kept {
		rows[i] = memoryRow(s, now)
	}
	return rows
}

type memoryCounts struct {
	All      int `json:"all"`
	Waiting  int `json:"waiting"`
	Running  int `json:"running"`
	Retrying int `json:"retrying"`
	Paused   int `json:"paused"`
	Stuck    int `json:"stuck"`
	Failing  int `json:"failing"`
	Overdue  int `json:"overdue"`
}

// surveyMemory counts the jobs, and returns a few with each kind of trouble.
func (d *dashboard) surveyMemory(ctx context.Context) (memoryCounts, []jobRow, error) {
	var c memoryCounts
	counts := map[string]*int{
		waiting: &c.Waiting, running: &c.Running, retrying: &c.Retrying, paused: &c.Paused,
		stuck: &c.Stuck, failing: &c.Failing, overdue: &c.Overdue,
	}
	examples := map[string]*firstJobs{}
	for _, trouble := range troubles {
		examples[trouble] = &firstJobs{limit: troubleShown}
	}
	now := time.Now()
	err := d.eachMemoryJob(ctx, func(_ *loop.Job, s *loop.JobStatus) {
		c.All++
		*counts[stateOf(s)]++
		for _, trouble := range memoryTrouble(s, now) {
			*counts[trouble]++
			examples[trouble].offer(s)
		}
	})
	rows := []jobRow{}
	for _, first := range examples {
		rows = append(rows, first.rows(now)...)
	}
	return c, rows, err
}

func (d *dashboard) memoryJobs(r request) (page, error) {
	state, err := choice(r.query, "state", memoryStates)
	if err != nil {
		return nil, err
	}
	cursor := r.query.Get("cursor")
	var after listPosition
	if cursor != "" {
		id, name, _ := strings.Cut(cursor, ":")
		after.name = name
		after.id, err = strconv.ParseUint(id, 10, 64)
		if err != nil {
			return nil, badCursor()
		}
	}
	if d.loopClosed() {
		return nil, errLoopClosed
	}

	filter := listFilter{Prefix: strings.TrimSpace(r.query.Get("prefix")), State: state}
	first := firstJobs{limit: pageSize + 1} // one more shows that there is a next page
	err = d.eachMemoryJob(r.Context(), func(_ *loop.Job, s *loop.JobStatus) {
		inState := state == "" || state == stateOf(s) || slices.Contains(memoryTrouble(s, r.now), state)
		if inState && strings.HasPrefix(s.Name, filter.Prefix) && (cursor == "" || after.before(s)) {
			first.offer(s)
		}
	})
	var next string
	if len(first.kept) > pageSize {
		first.kept = first.kept[:pageSize]
		last := first.kept[pageSize-1]
		next = fmt.Sprintf("%d:%s", last.ID, last.Name)
	}
	list := &jobList{Jobs: first.rows(r.now), Path: "jobs", Filter: filter, States: memoryStates}
	list.setPaging(cursor, next)
	return list, err
}

var errLoopClosed = refuse(http.StatusServiceUnavailable, "The loop is closed, and its jobs have ended.")

func (d *dashboard) findMemoryJob(r request) (*loop.Job, error) {
	if d.loopClosed() {
		return nil, errLoopClosed
	}
	if !r.query.Has("id") {
		name, err := r.required("name")
		if err != nil {
			return nil, err
		}
		job, found := d.loop.Job(name)
		if !found {
			return nil, refuse(http.StatusNotFound, "No job in memory is named %s. It may have ended.", quote(name))
		}
		return job, nil
	}
	id, err := strconv.ParseUint(strings.TrimSpace(r.query.Get("id")), 10, 64)
	if err != nil || r.query.Has("name") {
		return nil, badParameter("id", "want a number, and no name beside it")
	}
	var found *loop.Job
	err = d.eachMemoryJob(r.Context(), func(job *loop.Job, s *loop.JobStatus) {
		if s.ID == id {
			found = job
		}
	})
	if err == nil && found == nil {
		return nil, refuse(http.StatusNotFound, "No job in memory has the ID %d. It may have ended.", id)
	}
	return found, err
}

func (d *dashboard) memoryJob(r request) (page, error) {
	job, err := d.findMemoryJob(r)
	if err != nil {
		return nil, err
	}
	s := job.Status()
	p := &jobPage{jobRow: memoryRow(s, r.now), Paused: s.Paused, History: []attempt{}}
	p.setUpcoming(s.Trigger, r.now)
	if s.Running > 0 {
		p.Run = &currentRun{Started: s.RunningSince, PastTimeout: s.PastTimeout}
	}
	if last, ok := job.LastRun(); ok {
		a := attempt{Result: "succeeded", Scheduled: last.Scheduled, Took: span(last.Duration)}
		if last.Kind != loop.RunFinished {
			a.Result = last.Kind.String()
		}
		if last.Kind == loop.RunFailed {
			a.Error, a.Ended = last.Err.Error(), s.LastErrorAt
		}
		p.History = append(p.History, a)
	}
	return p, nil
}
