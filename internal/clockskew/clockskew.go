// Package clockskew lets a test give one durable Scheduler a wrong clock, without setting the
// machine's. It is not under loop, because those tests are in the bench module.
package clockskew

import (
	"context"
	"time"
)

type key struct{}

// With returns a context for durable.Open. That Scheduler then adds skew() to every reading of
// the database's clock, which on SQLite is the process's.
func With(ctx context.Context, skew func() time.Duration) context.Context {
	return context.WithValue(ctx, key{}, skew)
}

// From returns the function that was given to [With], or one that returns zero.
func From(ctx context.Context) func() time.Duration {
	if skew, ok := ctx.Value(key{}).(func() time.Duration); ok {
		return skew
	}
	return func() time.Duration { return 0 }
}
