package loop

import (
	"errors"
	"log"
	"log/slog"
	"math"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestBadOptionIsAnErrorThatNamesIt(t *testing.T) {
	for want, opt := range map[string]Option{
		"WithBackend(3)":        WithBackend(3),
		"WithBackend(-1)":       WithBackend(-1),
		"WithWorkers(0)":        WithWorkers(0),
		"WithWorkers(-1)":       WithWorkers(-1),
		"WithSlack(-1ns)":       WithSlack(-1),
		"WithSpin(-1ns)":        WithSpin(-1),
		"WithLogger(nil)":       WithLogger(nil),
		"WithPanicHandler(nil)": WithPanicHandler(nil),
		"nil Option":            nil,
	} {
		if l, err := New(opt); l != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New = %p, %v; want an error that names %s", l, err, want)
		}
	}
}

func TestExtremeOptionsStillFire(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		for _, opt := range []Option{WithWorkers(math.MaxInt), WithSlack(math.MaxInt64), WithSpin(math.MaxInt64)} {
			l := open(opt)
			mustFireAfter(t, l, time.Millisecond)
			mustFireAfter(t, l, time.Millisecond)
		}
	})
}

func TestAutoTakesEpollOnLinuxAndWheelElsewhere(t *testing.T) {
	l, err := New()
	if err != nil {
		t.Fatal(err)
	}
	shutDownAtEnd(t, l)
	if want := realBackends()[0]; l.Backend() != want {
		t.Errorf("Backend() = %v, want %v", l.Backend(), want)
	}
	mustFireAfter(t, l, time.Millisecond)
}

func TestChosenBackendIsUsedOrUnsupported(t *testing.T) {
	for _, backend := range []Backend{Epoll, Wheel} {
		l, err := New(WithBackend(backend))
		if backend == Epoll && runtime.GOOS != "linux" {
			if !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("New = %v, want ErrUnsupported", err)
			}
			continue
		}
		if err != nil {
			t.Fatal(err)
		}
		shutDownAtEnd(t, l)
		if l.Backend() != backend {
			t.Errorf("Backend() = %v, want %v", l.Backend(), backend)
		}
	}
}

func TestBackendReadsAndWritesItsName(t *testing.T) {
	for name, backend := range map[string]Backend{"auto": Auto, "epoll": Epoll, "wheel": Wheel} {
		if text, err := backend.MarshalText(); string(text) != name || err != nil || backend.String() != name {
			t.Errorf("%s is written as %q, %v", name, text, err)
		}
		for _, text := range []string{name, " " + strings.ToUpper(name) + "\r\n"} {
			got := Backend(-1)
			if err := got.UnmarshalText([]byte(text)); got != backend || err != nil {
				t.Errorf("%q is read as %v, %v", text, got, err)
			}
		}
	}
	got := Wheel
	if err := got.UnmarshalText([]byte("kqueue")); err == nil || !strings.Contains(err.Error(), "kqueue") || got != Wheel {
		t.Errorf("an unknown name is read as %v, %v", got, err)
	}
	if got := Backend(7).String(); got != "Backend(7)" {
		t.Errorf("String() = %q", got)
	}
}

func TestSpinIsNeverEarlyAndYieldsToEarlierTimersAndClose(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open(WithSpin(200 * time.Microsecond))
		for i := range time.Duration(20) {
			mustFireAfter(t, l, i*30*time.Microsecond)
		}
		l = open(WithSpin(2 * time.Hour))
		l.AfterFunc(time.Hour, doNothing)
		time.Sleep(2 * time.Millisecond)
		mustFireAfter(t, l, time.Millisecond)
	})
}

func TestDefaultLoggerIsSlogDefaultAndSilentUntilAFailure(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		var book logBook
		setDefaultLogger(t, slog.New(slog.NewTextHandler(&book, &slog.HandlerOptions{Level: slog.LevelDebug})))
		l := open()
		mustFireAfter(t, l, time.Second)
		if book.String() != "" {
			t.Errorf("logged with nothing wrong: %s", &book)
		}
		l.AfterFunc(0, func() { panic("boom") })
		pass(0)
		if book.count("boom") != 1 {
			t.Errorf("the panic is not in the default log: %q", &book)
		}
	})
}

// setDefaultLogger also restores package log, which slog.SetDefault redirects.
func setDefaultLogger(t *testing.T, logger *slog.Logger) {
	previous, writer, flags := slog.Default(), log.Writer(), log.Flags()
	t.Cleanup(func() {
		slog.SetDefault(previous)
		log.SetOutput(writer)
		log.SetFlags(flags)
	})
	slog.SetDefault(logger)
}

func TestLoopFromOutsideABubbleSaysSo(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		l := open()
		synctest.Test(t, func(t *testing.T) {
			defer func() {
				if message, _ := recover().(string); !strings.Contains(message, "made outside") {
					t.Errorf("the panic was %q", message)
				}
			}()
			l.AfterFunc(time.Second, doNothing)
		})
	})
}
