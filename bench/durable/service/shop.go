package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"log"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
	"github.com/tickloop/tickloop/trigger"
)

// An order goes from placed to paid to confirmed. The SQL suits both databases.
const createOrders = "CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, status text NOT NULL)"

type shop struct {
	db      *sql.DB
	jobs    *durable.Scheduler
	opened  chan struct{} // closed once jobs is set
	closing <-chan struct{}
	pace    time.Duration
	mails   atomic.Int64 // how many the pretended mail server has been given
}

func (s *shop) handlers() map[string]durable.Handler {
	handlers := map[string]durable.Handler{
		"charge": s.charge, "receipt": s.sendReceipt, "resend": s.resendReceipts,
		"report": s.report, "export": s.export, "stock": s.syncStock,
	}
	// A job that was due before the start may run before Open has returned the scheduler.
	for name, handler := range handlers {
		handlers[name] = func(ctx context.Context, run durable.Run) error {
			<-s.opened
			return handler(ctx, run)
		}
	}
	return handlers
}

// advance changes an order and stores its next job in one transaction. After a crash either both
// are there, or neither is. If the statement changes no row, the step has been done already.
func (s *shop) advance(ctx context.Context, order, statement, nextHandler string) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after Commit
	result, err := tx.ExecContext(ctx, statement, order)
	if err != nil {
		return err
	}
	changed, err := result.RowsAffected()
	if err != nil || changed == 0 {
		return err
	}
	err = s.jobs.PutTx(ctx, tx, durable.Job{
		Name: nextHandler + "/" + order, Handler: nextHandler, Payload: []byte(order),
		Trigger: trigger.At(time.Time{}), // at once
		Retry:   durable.Retry{Attempts: 5, First: time.Second, Longest: time.Minute},
	})
	if err != nil {
		return err
	}
	return tx.Commit()
}

func (s *shop) placeOrder(ctx context.Context) error {
	order := rand.Text()[:8]
	log.Printf("order %s: being placed", order)
	return s.advance(ctx, order, "INSERT INTO orders VALUES ($1, 'placed')", "charge")
}

// charge pretends that the bank takes a while. To wait for it is no failure, and spends no attempt.
func (s *shop) charge(ctx context.Context, run durable.Run) error {
	order := string(run.Payload)
	if run.Attempt == 1 {
		log.Printf("order %s: the payment is pending", order)
		return loop.Snooze(s.pace)
	}
	log.Printf("order %s: paid", order)
	return s.advance(ctx, order, "UPDATE orders SET status = 'paid' WHERE id = $1 AND status = 'placed'", "receipt")
}

// sendReceipt pretends that the mail server refuses one mail in eight, beginning with the first.
func (s *shop) sendReceipt(ctx context.Context, run durable.Run) error {
	order := string(run.Payload)
	if s.mails.Add(1)%8 == 1 {
		return loop.Permanent(errors.New("the mail server refused the receipt: 552 mailbox full"))
	}
	log.Printf("order %s: receipt sent", order)
	_, err := s.db.ExecContext(ctx, "UPDATE orders SET status = 'confirmed' WHERE id = $1", order)
	return err
}

// resendReceipts does what a person on call would: it finds the receipts that failed, and runs them
// again. It leaves the recent ones, so that you can do that on the dashboard.
func (s *shop) resendReceipts(ctx context.Context, _ durable.Run) error {
	failed, _, err := s.jobs.Find(ctx, durable.Filter{Handler: "receipt", State: durable.Failing}, "", 100)
	if err != nil {
		return err
	}
	for _, job := range failed {
		if time.Since(job.Last.Ended) < 15*s.pace {
			continue
		}
		log.Printf("order %s: trying the receipt again", job.Payload)
		if err := s.jobs.Rerun(ctx, job.Name, job.Last.Scheduled); err != nil && !errors.Is(err, loop.ErrBusy) {
			return err
		}
	}
	return nil
}
