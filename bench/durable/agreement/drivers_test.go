//go:build !nosqlite

package agreement

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// driver is a program with one job, which it keeps in memory or in a database.
type driver interface {
	add(trigger.Trigger) error // in place of a job that has finished, if there is one
	reschedule(trigger.Trigger) error
	pause() error
	resume() error
	runNow() error
	stop() // cuts off a running call
	start()
	standing() standing
	handler() *handler
}

// standing is what both drivers say of a job.
type standing struct {
	finished, paused, running, failing bool
	next                               time.Time
	skipped, missed                    uint64
}

func (s standing) String() string {
	return fmt.Sprintf("finished %t, paused %t, running %t, failing %t, next %s, skipped %d, missed %d",
		s.finished, s.paused, s.running, s.failing, s.next.Format("01-02 15:04:05.000"), s.skipped, s.missed)
}

// call is what a job's function learns from its context, and the second in which it started.
type call struct {
	scheduled, occurrence time.Time
	attempt               int
	second                int64
}

func (c call) String() string {
	return fmt.Sprintf("%s#%d at %s", c.scheduled.Format("01-02 15:04:05.000"), c.attempt, time.Unix(c.second, 0).UTC().Format("04:05"))
}

// handler is the job's function. A call lasts until the test gives it a result.
type handler struct {
	results chan error
	loop    *loop.Loop // the one that it runs on at present

	mu    sync.Mutex
	calls []call // since the last takeCalls
}

func (h *handler) run(ctx context.Context) error {
	h.mu.Lock()
	h.calls = append(h.calls, call{loop.ScheduledTime(ctx).Round(0).UTC(), loop.Occurrence(ctx).UTC(), loop.Attempt(ctx), time.Now().Unix()})
	h.mu.Unlock()
	select {
	case err := <-h.results:
		return err
	case <-ctx.Done():
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		select { // it ignores its Timeout
		case err := <-h.results:
			return err
		case <-h.loop.Done():
		}
	}
	return context.Canceled
}

// finish ends the running call, and reports whether there was one.
func (h *handler) finish(result error) bool {
	select {
	case h.results <- result:
		return true
	default:
		return false
	}
}

func (h *handler) takeCalls() (calls []call) {
	h.mu.Lock()
	defer h.mu.Unlock()
	calls, h.calls = h.calls, nil
	return calls
}

var silent = slog.New(slog.DiscardHandler)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// inMemory keeps its job across a restart as docs/jobs.md says.
type inMemory struct {
	h       handler
	clock   *wallClock
	options []loop.JobOption
	job     *loop.Job // nil if a restart found nothing left to run

	// What the program has stored.
	trigger    trigger.Trigger
	checkpoint time.Time
	paused     bool

	// What the job had before the last restart.
	skipped, missed uint64
}

func newInMemory(policy durable.Job, clock *wallClock) *inMemory {
	d := &inMemory{h: handler{results: make(chan error)}, clock: clock, options: []loop.JobOption{loop.CatchUp(policy.CatchUp)}}
	d.options = append(d.options, loop.Retry(policy.Retry.Attempts, policy.Retry.First, policy.Retry.Longest))
	if policy.Grace > 0 {
		d.options = append(d.options, loop.Grace(policy.Grace))
	}
	if policy.Timeout > 0 {
		d.options = append(d.options, loop.Timeout(policy.Timeout))
	}
	return d
}

func (d *inMemory) handler() *handler { return &d.h }

func (d *inMemory) add(t trigger.Trigger) (err error) {
	if d.h.loop != nil {
		check(d.h.loop.Close())
	}
	d.h.loop = must(loop.New(loop.WithLogger(silent), d.clock.option()))
	d.trigger, d.paused, d.skipped, d.missed = t, false, 0, 0
	d.job, err = d.h.loop.Schedule(t, d.h.run, d.options...)
	return err
}

func (d *inMemory) reschedule(t trigger.Trigger) error {
	err := d.job.Reschedule(t)
	if err == nil {
		d.trigger = t
	}
	return err
}

func (d *inMemory) pause() error {
	d.paused = true
	return d.job.Pause()
}

func (d *inMemory) resume() error {
	d.paused = false
	return d.job.Resume()
}

func (d *inMemory) runNow() error { return d.job.RunNow() }

func (d *inMemory) stop() {
	s := d.standing()
	d.skipped, d.missed = s.skipped, s.missed
	check(d.h.loop.Close())
	if d.job != nil {
		<-d.job.Done()
		d.checkpoint = time.Unix(0, d.job.Checkpoint().UnixNano())
	}
}

func (d *inMemory) start() {
	options := append([]loop.JobOption{loop.Since(d.checkpoint)}, d.options...)
	if d.paused {
		options = append(options, loop.StartPaused())
	}
	d.h.loop = must(loop.New(loop.WithLogger(silent), d.clock.option()))
	var err error
	d.job, err = d.h.loop.Schedule(d.trigger, d.h.run, options...)
	if !errors.Is(err, loop.ErrFinished) {
		check(err)
	}
}

func (d *inMemory) status() loop.JobStatus {
	if d.job == nil {
		return loop.JobStatus{}
	}
	return d.job.Status()
}

func (d *inMemory) standing() standing {
	stats := d.h.loop.Stats()
	s := standing{finished: true, skipped: d.skipped + stats.Skipped, missed: d.missed + stats.Missed}
	if d.job == nil {
		return s
	}
	status := d.job.Status()
	s.paused, s.running = status.Paused, status.Running > 0
	// A job that a jump of the clock took past its End does not end yet, as it could not come back.
	s.finished = d.job.Err() != nil || status.Next.IsZero() && !s.paused && !isBusy(status)
	s.next, s.failing = status.Next.UTC(), status.Failing
	return s
}

// stored keeps its job in SQLite.
type stored struct {
	h         handler
	clock     *wallClock
	job       durable.Job
	db        *sql.DB
	scheduler *durable.Scheduler
}

func newStored(policy durable.Job, clock *wallClock) *stored {
	d := &stored{h: handler{results: make(chan error)}, clock: clock, job: policy, db: sql.OpenDB(&database{clock: clock})}
	d.job.Name, d.job.Handler = "job", "handler"
	d.db.SetMaxOpenConns(1)
	d.start()
	return d
}

func (d *stored) handler() *handler { return &d.h }

func (d *stored) add(t trigger.Trigger) error {
	must(d.scheduler.Delete(context.Background(), d.job.Name))
	return d.reschedule(t)
}

func (d *stored) reschedule(t trigger.Trigger) error {
	d.job.Trigger = t
	return d.scheduler.Put(context.Background(), d.job)
}

func (d *stored) pause() error  { return d.scheduler.Pause(context.Background(), d.job.Name) }
func (d *stored) resume() error { return d.scheduler.Resume(context.Background(), d.job.Name) }
func (d *stored) runNow() error { return d.scheduler.RunNow(context.Background(), d.job.Name) }

func (d *stored) stop() {
	check(d.h.loop.Close())
	if err := d.scheduler.Shutdown(context.Background()); !errors.Is(err, loop.ErrClosed) {
		check(err)
	}
}

func (d *stored) start() {
	d.h.loop = must(loop.New(loop.WithLogger(silent)))
	handlers := map[string]durable.Handler{d.job.Handler: func(ctx context.Context, _ durable.Run) error { return d.h.run(ctx) }}
	d.scheduler = must(durable.Open(context.Background(), d.h.loop, durable.SQLite(d.db), handlers,
		durable.WithLogger(silent), durable.WithPollInterval(time.Second), durable.WithRetention(365*day)))
}

func (d *stored) standing() standing {
	s := must(d.scheduler.Get(context.Background(), d.job.Name))
	return standing{s.Finished, s.Paused && !s.Finished, s.Running, s.Failing, s.Next.UTC(), s.Skipped, s.Missed}
}
