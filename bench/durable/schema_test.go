package durable

import (
	"errors"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/durable"
)

func TestPrefixesKeepSchedulersApart(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.open(nil, durable.WithTablePrefix("Billing_")).put(job("j", now()))
		f.open(nil, durable.WithTablePrefix("billing_")).get("j")
		f.exec("SELECT name FROM billing_jobs")
		if _, err := f.open(nil).Get(f.Context(), "j"); !errors.Is(err, durable.ErrNotFound) {
			f.Errorf("under the default prefix: %v, want ErrNotFound", err)
		}
	})
}

func TestOpenRefusesWhatItCannotUse(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.newReplica()
		for want, opt := range map[string]durable.Option{
			"WithLease(0s)":         durable.WithLease(0),
			"WithPollInterval(-1s)": durable.WithPollInterval(-time.Second),
			"WithRetention(0s)":     durable.WithRetention(0),
			"WithConcurrency(0)":    durable.WithConcurrency(0),
			"WithTablePrefix":       durable.WithTablePrefix("x; DROP TABLE y"),
			"WithLogger":            durable.WithLogger(nil),
			"nil Option":            nil,
		} {
			wantError(f.T, r.tryStart(nil, opt), want)
		}
		wantError(f.T, r.tryStart(map[string]durable.Handler{"h": nil}), `handler "h" is nil`)
		_, err := durable.Open(f.Context(), r.loop, f.store(nil), nil)
		wantError(f.T, err, "nil *sql.DB")

		f.exec("CREATE TABLE taken_jobs (id integer)")
		wantError(f.T, r.tryStart(nil, durable.WithTablePrefix("taken_")), "taken_jobs", "already exists")
		f.open(nil).shutdown()
		f.exec("UPDATE tickloop_meta SET version = 7")
		wantError(f.T, r.tryStart(nil), "version 7", "version 2")
		r.loop.Close()
		wantError(f.T, r.tryStart(nil), loop.ErrClosed.Error())
	})
}
