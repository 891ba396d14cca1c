package workload

import (
	"context"
	"time"

	"github.com/tickloop/tickloop/loop/local"
)

// movesPerReading is how many timers an event loop moves for one reading of the clock.
const movesPerReading = 32

// Local is a local.Queue that is waited for through C. Its timers never fire.
func Local() (Timers, error) {
	return Timers{bank: func(n int, _ func()) bank {
		b := &localBank{queue: local.New[int](), timers: make([]local.Timer[int], n)}
		b.queue.C()
		return b
	}}, nil
}

type localBank struct {
	queue  *local.Queue[int]
	timers []local.Timer[int]
	now    time.Time
	moves  uint
}

func (b *localBank) start(i int, d time.Duration) { b.queue.Reset(&b.timers[i], d) }
func (b *localBank) stop(i int) bool              { return b.queue.Stop(&b.timers[i]) }

func (b *localBank) reset(i int, d time.Duration) bool {
	if b.moves%movesPerReading == 0 {
		b.now = time.Now()
	}
	b.moves++
	return b.queue.ResetFrom(&b.timers[i], b.now, d)
}

// A Signal returns a function that blocks until it is time to call the queue's Due.
type Signal func(*local.Queue[int]) (wait func() error, err error)

// ByChannel is the [Signal] of a select on C.
func ByChannel(q *local.Queue[int]) (func() error, error) {
	quit := make(chan error) // a real loop has other cases
	return func() error {
		select {
		case <-q.C():
			return nil
		case err := <-quit:
			return err
		}
	}, nil
}

// ByWait is the [Signal] of Queue.Wait.
func ByWait(q *local.Queue[int]) (func() error, error) {
	return func() error { return q.Wait(context.Background()) }, nil
}

// LocalChain is the [Chain] of a goroutine that owns a queue with one timer.
func LocalChain(signal Signal) Chain {
	return func(delays []time.Duration) ([]time.Duration, error) {
		q, timer := local.New[int](), new(local.Timer[int])
		defer q.Close()
		wait, err := signal(q)
		late, _ := SleepChain(func(d time.Duration) {
			for q.Reset(timer, d); q.Len() > 0 && err == nil; {
				err = wait()
				for range q.Due(time.Now()) {
				}
			}
		})(delays)
		return late, err
	}
}
