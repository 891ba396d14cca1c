package dashboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// durableOverdueAfter is long enough for an ordinary burst of jobs to drain.
const durableOverdueAfter = 30 * time.Second

func fallsBehind(h durable.HandlerStatus) bool { return h.OldestDue > durableOverdueAfter }

var durableStates = []string{
	string(durable.Stuck), string(durable.Failing), string(durable.Retrying), string(durable.Running),
	string(durable.Waiting), string(durable.Paused), string(durable.Done),
}

func durableJobLink(name string) string { return link("durable-job", "name", name) }

func durableRow(s durable.Status) jobRow {
	row := jobRow{
		Name: s.Name, Link: durableJobLink(s.Name), Handler: s.Handler, State: string(s.State),
		Trouble:  troubleOf(s.Current.PastTimeout || s.Current.Canceled, s.Failing, s.Overdue > durableOverdueAfter),
		Schedule: "cannot be read", Next: s.Next,
	}
	if s.Trigger != nil {
		row.Schedule = trigger.Describe(s.Trigger)
	}
	if failed(s.Last) {
		row.Error, row.FailedAt = errorOf(s.Last), s.Last.Ended
	}
	return row
}

func failed(o durable.Outcome) bool { return o.Result == durable.Failed || o.Result == durable.Lost }

func errorOf(o durable.Outcome) string {
	if o.Result == durable.Lost {
		return cmp.Or(o.Error, "the process died, or lost its lease")
	}
	return o.Error
}

func durableRows(statuses []durable.Status) []jobRow {
	rows := make([]jobRow, len(statuses))
	for i, s := range statuses {
		rows[i] = durableRow(s)
	}
	return rows
}

// durableTrouble returns a few jobs with each kind of trouble.
func (d *dashboard) durableTrouble(ctx context.Context, handlers []durable.HandlerStatus) (_ []jobRow, err error) {
	var found []durable.Status
	// A job that was just put with an old time is overdue too, but is no trouble until it has waited.
	if slices.ContainsFunc(handlers, fallsBehind) {
		found, _, err = d.scheduler.List(ctx, "", troubleShown) // the longest overdue come first
		if err != nil {
			return nil, err
		}
	}
	for _, state := range []durable.State{durable.Stuck, durable.Failing} {
		more, _, err := d.scheduler.Find(ctx, durable.Filter{State: state}, "", troubleShown)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return durableRows(found), nil
}

func (d *dashboard) durableJobs(r request) (page, error) {
	state, err := choice(r.query, "state", durableStates)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"handler", "prefix"} {
		if text := r.query.Get(name); !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
			return nil, badParameter(name, "the names of durable jobs and handlers are UTF-8 text")
		}
	}
	filter := listFilter{r.query.Get("handler"), strings.TrimSpace(r.query.Get("prefix")), state}
	cursor := r.query.Get("cursor")
	found, next, err := d.scheduler.Find(r.Context(),
		durable.Filter{Handler: filter.Handler, Prefix: filter.Prefix, State: durable.State(state)}, cursor, pageSize)
	if errors.Is(err, durable.ErrBadCursor) {
		return nil, badCursor()
	}
	if err != nil {
		return nil, err
	}
	handlers, err := d.handlers(r.Context())
	if err != nil {
		return nil, err
	}
	list := &jobList{Jobs: durableRows(found), Path: "durable", Filter: filter, States: durableStates}
	for _, h := range handlers {
		list.Handlers = append(list.Handlers, h.Handler)
	}
	if filter.Handler != "" && !slices.Contains(list.Handlers, filter.Handler) {
		list.Handlers = append(list.Handlers, filter.Handler)
	}
	list.setPaging(cursor, next)
	return list, nil
}

func badCursor() error { return badParameter("cursor", "it is not one from a link to a next page") }

// maxHandlers bounds the size of a page and the series of a scrape, whatever names the stored jobs have.
const maxHandlers = 200

// handlers returns the handlers that this replica has, and then the others.
func (d *dashboard) handlers(ctx context.Context) ([]durable.HandlerStatus, error) {
	all, err := d.scheduler.Handlers(ctx)
	elsewhere := func(h durable.HandlerStatus) int { return 1 - min(h.ReplicaLimit, 1) }
	slices.SortStableFunc(all, func(a, b durable.HandlerStatus) int { return elsewhere(a) - elsewhere(b) })
	return all[:min(len(all), maxHandlers)], err
}

func (d *dashboard) durableJob(r request) (page, error) {
	name, err := r.required("name")
	if err != nil {
		return nil, err
	}
	s, err := d.scheduler.Get(r.Context(), name)
	var history []durable.Outcome
	if err == nil {
		history, err = d.scheduler.History(r.Context(), name)
	}
	if errors.Is(err, durable.ErrNotFound) {
		return nil, refuse(http.StatusNotFound,
			"No durable job is named %s. It may have been deleted, or removed some time after it finished.", quote(name))
	}
	if err != nil {
		return nil, err
	}

	p := &jobPage{
		jobRow: durableRow(s), Durable: true, Paused: s.Paused, History: attempts(history),
		Policies: policies(s.Job), Skipped: s.Skipped, Missed: s.Missed, PayloadSize: len(s.Payload),
	}
	p.setUpcoming(s.Trigger, r.now)
	if d.payloads {
		p.Payload = s.Payload
	}
	if s.Err != nil {
		p.Unrunnable = s.Err.Error()
	}
	if run := s.Current; s.Running {
		p.Run = &currentRun{run.Started, run.Scheduled, run.Attempt, run.Replica, run.PastTimeout, run.Canceled}
	}
	if i := slices.IndexFunc(history, failed); i >= 0 && (s.Failing || p.Error != "") {
		p.Error, p.FailedAt, p.Rerun = errorOf(history[i]), history[i].Ended, history[i].Scheduled
	}
	return p, nil
}

// attempts offers a rerun once for each occurrence, unless it ended well: repeating that one would
// repeat its effects.
func attempts(history []durable.Outcome) []attempt {
	list := make([]attempt, len(history))
	for i, o := range history {
		newest := !slices.ContainsFunc(history[:i], func(later durable.Outcome) bool { return later.Scheduled.Equal(o.Scheduled) })
		list[i] = attempt{
			Result: string(o.Result), Scheduled: o.Scheduled, Ended: o.Ended, Took: span(o.Duration),
			Number: o.Attempt, Replica: o.Replica, Error: errorOf(o),
			CanRerun: newest && o.Result != durable.Succeeded && o.Result != durable.Stopped,
		}
	}
	return list
}

func policies(j durable.Job) (words []string) {
	if j.Timeout > 0 {
		words = append(words, fmt.Sprintf("times out after %v", j.Timeout))
	}
	if j.Retry.Attempts > 1 {
		words = append(words, fmt.Sprintf("up to %d attempts, %v to %v apart", j.Retry.Attempts, j.Retry.First, j.Retry.Longest))
	}
	if j.CatchUp > 1 {
		words = append(words, fmt.Sprintf("makes up for up to %d missed runs", j.CatchUp))
	}
	if j.Grace > 0 {
		words = append(words, fmt.Sprintf("drops a run that is over %v late", j.Grace))
	}
	if j.AtMostOnce {
		words = append(words, "never repeats a run that was lost")
	}
	return words
}
