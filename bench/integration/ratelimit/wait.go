// Package ratelimit has the manual's recipe for a precise golang.org/x/time/rate limiter.
package ratelimit

import (
	"context"
	"errors"

	"golang.org/x/time/rate"

	"github.com/tickloop/tickloop/loop"
)

// Wait is limiter.Wait, with a precise sleep.
func Wait(ctx context.Context, limiter *rate.Limiter) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := limiter.Reserve()
	if !r.OK() {
		return errors.New("the limiter's burst is zero")
	}
	err := loop.Default().Sleep(ctx, r.Delay())
	if err != nil {
		r.Cancel() // gives the token back
	}
	return err
}
