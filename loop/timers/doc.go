// Package timers has the timer functions of package time, with the same signatures and behaviour.
// They are punctual to well below a millisecond on Linux, and [AfterFunc] is cheaper.
//
// There is nothing to set up or close. To move a package over, run
//
//	go run -mod=readonly github.com/tickloop/tickloop/loop/timers/cmd/usetimers ./...
//
// As with package time, a panic in a callback ends the program, any number of callbacks may block,
// no stale value is received after Stop or Reset, and a timer or ticker that nobody can receive
// from is collected. In a synctest bubble, timers follow the bubble's clock.
//
// # Precision
//
// AfterFunc is punctual at any delay. Callbacks that are due close together share a wake-up, and may
// be put off for it by a thousandth of their delay, and by 1 ms at most.
//
// Sleeps, channel timers and tickers of 50 ms or more are left to the runtime, which may be a
// millisecond late. Shorter ones are woken on time by a timerfd, which the process keeps from first
// use. To share a wake-up, each may be put off by about a thirtieth of its length, and by 1 ms at most.
//
// # The budget
//
// Every wake-up costs CPU time, so all the waits of this package together get at most 6,000 a
// second, after a burst of 64. A pacer of 5,000 a second keeps its precision. Once denser waits have
// used the budget up, there is a wake-up every third of a millisecond for the next 100 ms. A wait
// that gets no wake-up of its own ends as it would with package time, or sooner, and never early.
// Packages loop and local have no budget.
//
// A short timer costs its wake-up whether or not anybody is receiving, so stop those that are no
// longer needed. At most 128 tickers whose periods lie between the same two powers of two get
// wake-ups of their own. A ticker that is started or reset beyond that is left to the runtime.
package timers
