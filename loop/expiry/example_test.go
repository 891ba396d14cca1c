package expiry_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

func Example() {
	ended := make(chan string)
	sessions := expiry.New(loop.Default(), func(_ uint64, user string) { ended <- user })
	defer sessions.Close()

	sessions.Set(1, "ada", time.Hour)
	sessions.Set(2, "grace", 10*time.Millisecond)
	fmt.Println("timed out:", <-ended)
	fmt.Println("renewed:", sessions.Reset(1, time.Hour), sessions.Reset(2, time.Hour))
	// Output:
	// timed out: grace
	// renewed: true false
}

// Each client may make three requests a minute, counted from its first.
func Example_rateLimiter() {
	const perMinute, maxClients = 3, 2
	requests := expiry.New[string, int](loop.Default(), nil)
	defer requests.Close()

	allow := func(client string) bool {
		// Update has no limit, so Add decides whether there is room for a new client.
		if errors.Is(requests.Add(client, 0, time.Minute, maxClients), expiry.ErrFull) {
			return false
		}
		return requests.Update(client, time.Minute, func(n int, _ bool) int { return n + 1 }) <= perMinute
	}

	fmt.Println(allow("ada"), allow("ada"), allow("ada"), allow("ada"))
	fmt.Println(allow("grace"), allow("edsger"))
	wait, _ := requests.TTL("ada")
	fmt.Println("ada may retry in", wait.Round(time.Minute))
	// Output:
	// true true true false
	// true false
	// ada may retry in 1m0s
}
