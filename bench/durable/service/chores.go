package main

import (
	"context"
	"errors"
	"log"
	"time"

	_ "time/tzdata" // for a machine that has no zone files

	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// putChores stores the shop's recurring jobs. It is the same at every start: a job that is already
// stored keeps its next run time.
func (s *shop) putChores(ctx context.Context) error {
	_, err := s.jobs.Get(ctx, "sales report/weekly")
	firstStart := errors.Is(err, durable.ErrNotFound)

	every := func(d time.Duration) trigger.Trigger { return trigger.Must(trigger.Every(d)) }
	cron := func(text string) trigger.Trigger { return trigger.Must(trigger.Cron("TZ=Europe/Berlin " + text)) }
	err = s.jobs.Put(ctx,
		durable.Job{Name: "resend receipts", Handler: "resend", Trigger: every(5 * s.pace)},
		durable.Job{Name: "sales report/daily", Handler: "report", Trigger: cron("30 6 * * *"), CatchUp: 3},
		durable.Job{Name: "sales report/weekly", Handler: "report", Trigger: cron("0 9 * * mon")},
		durable.Job{Name: "export orders", Handler: "export", Trigger: every(s.pace), Timeout: 10 * s.pace},
		durable.Job{
			Name: "sync stock", Handler: "stock", Trigger: every(s.pace),
			Retry: durable.Retry{Attempts: 8, First: 4 * s.pace, Longest: 20 * s.pace},
		},
	)
	if err != nil || !firstStart {
		return err
	}
	return s.jobs.Pause(ctx, "sales report/weekly")
}

func (s *shop) report(ctx context.Context, _ durable.Run) error {
	var orders int
	if err := s.db.QueryRowContext(ctx, "SELECT count(*) FROM orders").Scan(&orders); err != nil {
		return err
	}
	log.Printf("report: %d orders so far", orders)
	return nil
}

// export has a bug to show on the dashboard: it ignores its context, and so runs past its timeout.
func (s *shop) export(context.Context, durable.Run) error {
	select {
	case <-time.After(30 * s.pace):
	case <-s.closing:
	}
	return nil
}

// syncStock pretends that the supplier answers only the fourth attempt.
func (s *shop) syncStock(_ context.Context, run durable.Run) error {
	if run.Attempt < 4 {
		return errors.New("the supplier answered 503 Service Unavailable")
	}
	return nil
}
