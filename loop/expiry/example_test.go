package expiry_test

import (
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
