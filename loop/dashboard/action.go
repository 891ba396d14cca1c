package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
)

const maxFormBytes = 4 << 10

// An action is a change that has been asked for, and not yet made.
type action struct {
	do   func() error
	done string // what to say if it works
	back string // the page to return to
}

// act checks a POST, makes the change, and sends the browser back to a page. A reload then asks
// for that page, and does not repeat the change.
func (d *dashboard) act(w http.ResponseWriter, r request, parse func(*dashboard, request) (action, error)) error {
	if !d.actions {
		return refuse(http.StatusForbidden, "This dashboard is read only. The option WithActions allows changes.")
	}
	if err := d.origins.Check(r.Request); err != nil {
		return refuse(http.StatusForbidden, "Nothing was changed, because the request came from another site: %v.", err)
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	if err := r.ParseForm(); err != nil {
		return refuse(http.StatusBadRequest, "The form cannot be read: %v.", err)
	}
	a, err := parse(d, r)
	if err != nil {
		return err
	}
	status, result := http.StatusOK, notice{Done: true, Message: a.done}
	if err := a.do(); err != nil {
		refused := explainAction(err)
		status, result = refused.Status, notice{Message: refused.Message}
	}
	if wantsJSON(r.Request) {
		d.render(w, r.Request, status, &result)
		return nil
	}
	leaveNotice(w, result)
	redirect(w, a.back)
	return nil
}

func explainAction(err error) *refusal {
	unchanged := func(status int, why string) *refusal { return refuse(status, "Nothing was changed: %s.", why) }
	switch {
	case errors.Is(err, durable.ErrNotFound):
		return unchanged(http.StatusNotFound, "the job no longer exists")
	case errors.Is(err, loop.ErrBusy):
		return unchanged(http.StatusConflict, "the job is running, or has a run waiting")
	case errors.Is(err, durable.ErrNotRunning):
		return unchanged(http.StatusConflict, "the job is not running")
	case errors.Is(err, durable.ErrNoOccurrence):
		return unchanged(http.StatusConflict, "the job has no occurrence at that time")
	case errors.Is(err, loop.ErrClosed):
		return unchanged(http.StatusServiceUnavailable, "this process is shutting down")
	}
	// The database may have stored the change before the connection broke.
	return refuse(http.StatusServiceUnavailable, "The action failed; look at the job before you repeat it: %v", err)
}

// What the actions on both kinds of job say.
const (
	pausedMessage  = "Paused. A run under way is left to finish."
	resumedMessage = "Resumed."
	runMessage     = "One run is queued."
)

func actionName(r request, allowed ...string) (string, error) {
	name, err := choice(r.PostForm, "action", allowed)
	if err == nil && name == "" {
		return "", badParameter("action", "want one of %v", allowed)
	}
	return name, err
}

func (d *dashboard) memoryJobAction(r request) (action, error) {
	name, err := actionName(r, "pause", "resume", "run")
	if err != nil {
		return action{}, err
	}
	job, err := d.findMemoryJob(r)
	if err != nil {
		return action{}, err
	}
	back := memoryJobLink(job.Status())
	switch name {
	case "pause":
		return action{job.Pause, pausedMessage, back}, nil
	case "resume":
		return action{job.Resume, resumedMessage, back}, nil
	}
	return action{job.RunNow, runMessage, back}, nil
}

func (d *dashboard) durableJobAction(r request) (action, error) {
	name, err := actionName(r, "pause", "resume", "run", "rerun", "cancel")
	if err != nil {
		return action{}, err
	}
	job, err := r.required("name")
	if err != nil {
		return action{}, err
	}
	s, ctx, back := d.scheduler, r.Context(), durableJobLink(job)
	switch name {
	case "pause":
		return action{func() error { return s.Pause(ctx, job) }, pausedMessage, back}, nil
	case "resume":
		return action{func() error { return s.Resume(ctx, job) }, resumedMessage, back}, nil
	case "run":
		return action{func() error { return s.RunNow(ctx, job) }, runMessage, back}, nil
	case "cancel":
		return action{func() error { return s.CancelRun(ctx, job) }, "The run is being canceled, and will not be retried.", back}, nil
	}
	// "curl -d" sends the + of a zone's offset as it is, and in a form that means a space.
	scheduled, err := time.Parse(time.RFC3339, strings.ReplaceAll(strings.TrimSpace(r.PostForm.Get("scheduled")), " ", "+"))
	if err != nil {
		return action{}, badParameter("scheduled", "want a time such as 2027-03-14T09:00:00Z")
	}
	done := fmt.Sprintf("The occurrence of %s is queued to run again.", clockTime(scheduled))
	return action{func() error { return s.Rerun(ctx, job, scheduled) }, done, back}, nil
}

func (d *dashboard) limitAction(r request) (action, error) {
	handler, err := r.required("handler")
	if err != nil {
		return action{}, err
	}
	// A form without the field must not pass for one that lifts the limit.
	if !r.PostForm.Has("limit") {
		return action{}, badParameter("limit", "it is missing")
	}
	limit, done := -1, fmt.Sprintf("Handler %s has no limit across replicas.", quote(handler))
	if text := strings.TrimSpace(r.PostForm.Get("limit")); text != "" {
		limit, err = strconv.Atoi(text)
		if err != nil || limit < 0 {
			return action{}, badParameter("limit", "want a number from 0 up, or nothing to lift the limit")
		}
		done = fmt.Sprintf("Handler %s is limited to %s at once, across replicas.", quote(handler), count(limit, "run"))
	}
	if limit == 0 {
		done = fmt.Sprintf("Handler %s is paused on every replica.", quote(handler))
	}
	return action{func() error { return d.scheduler.LimitHandler(r.Context(), handler, limit) }, done, "./"}, nil
}
