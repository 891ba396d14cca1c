package expiry_test

import (
	"fmt"
	"os"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

type result struct {
	body string
	err  error
}

// pending holds requests until their replies come. Each gets exactly one result, since its channel
// leaves the map exactly once.
type pending struct {
	byID *expiry.Map[uint64, chan<- result]
}

const maxPending = 10000

func newPending(l *loop.Loop) pending {
	return pending{expiry.New(l, func(_ uint64, c chan<- result) { c <- result{err: os.ErrDeadlineExceeded} })}
}

// expect is called before the request is sent.
func (p pending) expect(id uint64, timeout time.Duration) <-chan result {
	c := make(chan result, 1)
	if err := p.byID.Add(id, c, timeout, maxPending); err != nil {
		c <- result{err: fmt.Errorf("request %d: %w", id, err)}
	}
	return c
}

// finish reports false for a reply that is late, repeated or unknown.
func (p pending) finish(id uint64, r result) bool {
	c, ok := p.byID.Delete(id)
	if ok {
		c <- r
	}
	return ok
}

// failAll is for a lost connection. Later requests fail at once.
func (p pending) failAll(err error) {
	for _, c := range p.byID.Drain() {
		c <- result{err: err}
	}
}

func Example_pendingRequests() {
	p := newPending(loop.Default())
	answered, ignored, cutOff := p.expect(1, time.Hour), p.expect(2, 10*time.Millisecond), p.expect(3, time.Hour)

	p.finish(1, result{body: "pong"})
	fmt.Println((<-answered).body)
	fmt.Println((<-ignored).err)
	fmt.Println("late reply taken:", p.finish(2, result{body: "pong"}))
	p.failAll(os.ErrClosed)
	fmt.Println((<-cutOff).err)
	fmt.Println((<-p.expect(4, time.Hour)).err)
	// Output:
	// pong
	// i/o timeout
	// late reply taken: false
	// file already closed
	// request 4: expiry: the map is closed
}
