// Package loop is a timer engine for programs that hold many timers.
//
// # Which package to pick
//
//   - To replace time.Sleep, After, AfterFunc, NewTimer and NewTicker with no other change: loop/timers.
//   - For sessions, caches or pending requests that expire by key: loop/expiry.
//   - For a pacer or an event loop that keeps its timers in one goroutine: loop/local.
//   - For jobs that must survive a crash, or run once across replicas: loop/durable.
//   - To see timers and jobs in a browser or in Prometheus: loop/dashboard.
//   - For a timer in each request, idle connections, or jobs kept in memory: this package.
//
// With a few thousand timers that may be a millisecond late, package time is enough.
//
// # Using a loop
//
// Use the shared loop from [Default], or make your own with [New]. A [Loop] offers:
//
//   - timers: [Loop.AfterFunc], or a [Timer] embedded in your own struct;
//   - idle timeouts: [Loop.IdleFunc], [Loop.IdleListener] and [Loop.IdleConn];
//   - waits for select loops: [Loop.Sleep], [Loop.NewTimer] and [Loop.NewTicker];
//   - jobs: [Loop.Every], and [Loop.Schedule] with the triggers of package trigger.
//
// One goroutine at a time, the reactor, expires a loop's timers. It hands their callbacks to
// worker goroutines. A timer is never early, and fires once each time it is armed. Its callback
// never overlaps itself. A callback that blocks or panics does not hold up the others.
//
// A loop made inside a testing/synctest bubble runs on the bubble's fake time, and fires
// exactly on each deadline. If it came from New, close it before the test ends.
package loop
