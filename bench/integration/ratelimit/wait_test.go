package ratelimit

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"
)

func TestEachEventComesAtTheLimitersTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, start := rate.NewLimiter(5000, 1), time.Now()
		for i := range time.Duration(1000) {
			err := Wait(t.Context(), limiter)
			if off := time.Since(start) - i*200*time.Microsecond; err != nil || off.Abs() > time.Microsecond {
				t.Fatalf("event %d is off by %v, with error %v", i, off, err)
			}
		}
	})
}

func TestTheLimitIsNeverExceededOnTheRealClock(t *testing.T) {
	const events, gap = 200, 200 * time.Microsecond
	limiter, start := rate.NewLimiter(rate.Every(gap), 1), time.Now()
	for i := range time.Duration(events) {
		if err := Wait(t.Context(), limiter); err != nil {
			t.Fatal(err)
		}
		// The limiter computes in floating point.
		if early := i*gap - time.Since(start); early > time.Microsecond {
			t.Fatalf("event %d is %v early", i, early)
		}
	}
}

func TestACancelledWaitEndsAtOnceAndGivesItsTokenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, start := rate.NewLimiter(1, 1), time.Now()
		limiter.Allow()
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(250*time.Millisecond, cancel)
		if err := Wait(ctx, limiter); !errors.Is(err, context.Canceled) || time.Since(start) != 250*time.Millisecond {
			t.Errorf("Wait = %v after %v", err, time.Since(start))
		}
		if err := Wait(t.Context(), limiter); err != nil || time.Since(start) != time.Second {
			t.Errorf("the next Wait = %v after %v, want nil after 1s", err, time.Since(start))
		}
		time.Sleep(time.Second)
		if err := Wait(ctx, limiter); err == nil || limiter.Tokens() != 1 {
			t.Errorf("with an ended context, Wait = %v and leaves %v tokens", err, limiter.Tokens())
		}
	})
}

func TestABurstOfZeroIsAnError(t *testing.T) {
	if Wait(t.Context(), rate.NewLimiter(1, 0)) == nil {
		t.Error("Wait returned nil")
	}
}

func TestTheManualHasThisRecipe(t *testing.T) {
	read := func(name string) string {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	_, recipe, found := strings.Cut(read("wait.go"), "\nfunc ")
	if !found || !strings.Contains(read("../../../docs/pacing.md"), recipe) {
		t.Error("docs/pacing.md differs from wait.go")
	}
}
