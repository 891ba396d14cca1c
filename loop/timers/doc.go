// Package timers has the timer functions of package time, with the same signatures and behaviour.
// They are punctual to well below a millisecond on Linux, and [AfterFunc] is cheaper.
//
// There is nothing to set up or close. To move a package over, run
//
//	go run github.com/tickloop/tickloop/loop/timers/cmd/usetimers ./...
//
// As with package time, a panic in a callback ends the program, any number of callbacks may block,
// no stale value is received after Stop or Reset, and a timer or ticker that nobody can receive
// from is collected. In a synctest bubble, timers follow the bubble's clock.
//
// # Precision
//
// AfterFunc is punctual at any delay. Sleeps, channel timers and tickers of 50 ms or more are left
// to the runtime, which may be a millisecond late. Shorter ones are woken on time by a timerfd,
// which the process keeps from first use. Where many are due close together they share wake-ups,
// and each may be put off by a thirty-second of its length: at least 50 µs, and at most 1 ms.
//
// A short timer costs its wake-up whether or not anybody is receiving, so stop those that are no
// longer needed. At most 128 tickers whose periods lie between the same two powers of two get
// wake-ups of their own; one that is started or reset beyond that is left to the runtime.
package timers
