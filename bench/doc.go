// Bench measures tickloop against its peers and prints a table of ratios.
//
//	go -C bench run .                          the numbered rows
//	go -C bench run . -quick                   every row at a tiny size, to see that it works
//	go -C bench run . -rows cliffs             rows c1 to c9
//	go -C bench run . -json run.json           keep every sample
//	go -C bench run . -from a.json,b.json -publish ../docs
//	go -C bench run . -rows 1-9 -against OLD   compare with bench as built at another commit
//	go -C bench run . -rows 9 -variants dense -sides epoll -cpuprofile cpu.prof
//
// Relative paths start at the bench directory. The exit status is 0 also when a
// target is missed, 1 when a measurement fails its check, and 2 for a bad flag.
// Progress shows a dot for each measurement, x for a failure, and + where arming
// overran its lead time and the measurement began again with twice as long.
//
// # Method
//
// Each measurement has a fresh process. A round measures every side of a row once,
// from the same seed, and the order is reversed from round to round. A value is the
// median over the rounds; a ratio is the peer's cost over ours, and its spread is the
// range of the single rounds' ratios. CPU time is that of the whole process, with the
// reactor and the collector. Loops have default options but for the backend. Every side
// is reached through one interface call per operation, except in row 6, where none is.
//
// To keep the run short, the slow peers that no target rests on take part in the first
// round only: go-zero, SetDeadline in row 6, the bare timerfd in rows 10 and 13, robfig/cron and
// go-quartz in row 15, and the standard library in row 16. The flag -aside-rounds gives them more.
//
// With -against, the other build takes the place of the peers in every measurement that both
// have. A line is missed where the cost has grown by more than 5%.
//
// Resident timers are due at random in 30 to 60 s. Each workload checks that they
// did not fire and are still pending, or that the timers meant to fire did so once.
//
// # Rows
//
// 1 to 3, start + stop: a step starts a 5 s timer and stops the one started 4,096
// steps earlier, for 2M steps or more after a warm-up. For a side that allocates, the
// span is a whole number of collections, three or more (one at 10M resident). In row 2
// each goroutine has its own 4,096. In row 3 all timers are embedded, or reused. The
// unordered side only reads the clock, locks, and keeps the timer reachable: it could never fire.
//
// 4 and 5, Reset: residents in random order, 2M times to 60 s, or 1M times to a random
// 30 to 60 s. Refiling that an engine puts off until the old deadline is measured by c3.
//
// 6, Touch: the order of row 4, on idle timeouts, time.Timers and TCP connections.
//
// 7, memory: the growth of the live heap, without the caller's slice of pointers.
//
// 8, burst: the time from the shared deadline to the last callback.
//
// 9, firing: CPU time from the end of arming to the last callback; a second line adds the arming.
// The deadlines are armed in ascending order, or scattered by a random permutation.
//
// 10 to 12, lateness: each callback reads the clock and arms the next timer, 1,200
// times a round (500 in row 11, which judges the median). None may be early. The load
// runs in the same process: 4 connections that pause 5 ms between round trips; 128 per
// core that never pause; or a pair of goroutines per core that pass a token and compute
// for 20 µs. The spin is 200 µs. Row 12 shows the cores that the process used; a kernel
// may leave its own loopback work out of that figure.
//
// 13, ticker: a goroutine reads the channel and then the clock. Here and in row 10 a
// thread that blocks on a bare timerfd shows what the machine itself allows.
//
// 14, cron: Next from 2,048 random instants in four years, none within two hours of a
// change of clocks. Every answer is compared with robfig/cron's. Each schedule is also
// written in five other dialects, and set against robfig/cron on the crontab form.
//
// 15, jobs: CPU time to parse and add daily jobs at random minutes.
//
// 16, growth: rows 1 and 4 at four populations. The cost at N timers may be the cost
// at 10,000 plus three cache misses. Their price is measured in the same round, on a timer
// that is only a deadline behind a pointer: all that its Reset gains from 10,000 to N is
// two misses, one for the handle and one for the timer.
//
// 17, echo: three servers, each in its own process, and a client in a fourth. The client
// sweeps one server's connections with a 64-byte request each, then another's, in random
// order, so that drift falls on all alike. Throughput is that of the middle half of a
// server's sweeps, and the ratio is the median of the rounds' ratios. The client needs
// three descriptors per connection, 15,000 in all.
//
// 18, beside computing: the timers are armed first, and the goroutines that compute start
// 100 ms before the first is due. The steady callbacks last for one second.
//
// 19, shards: the loop is made while GOMAXPROCS is 64, or 1, and then runs on the machine's
// own processors. The timers are embedded in one slice, which spreads them over every shard.
//
// 20, package timers: AfterFunc as in rows 1 and 4. Channel timers likewise, among 10,000
// residents, and once more with every delay at 20 ms, where each needs a wake-up. Sleep as in rows
// 10 and 12, 300 times a round.
//
// 21, package local: the moves of rows 4 and 5 through ResetFrom, on a queue that has a channel.
// Lateness as in row 10, 300 times a round, in a select on C or in poll(2) on Fd.
//
// 22, package expiry: keys and values of 8 bytes. Set + delete is row 1 with a new key for each
// timer. In the mass expiry, half of the keys come due in scattered order while a goroutine renews
// one of the others every millisecond; a call counts from when it was due, so a millisecond of it
// may be sleep. The libraries, and the map at ten times the size, take part in the first round only.
// go-zero is its TimingWheel beside a mutex and a map. Otter expires keys once a second.
//
// 23, Idle: with two goroutines each has half of the residents, or a lone timeout of its
// own. A lone timeout is started with Reset and stopped, on a loop that holds nothing else.
//
// 24, jobs: hourly jobs that share their first time, so a run includes planning the next.
// One plain timer is due in each of the next 100 milliseconds.
//
// 25, bulk I/O: io.Copy from a file in the page cache, io.Copy between two connections that
// are both wrapped or both bare, and WriteBuffers against Buffers.WriteTo. The peers run in the
// same process, move 256 KiB at a time, and count the bytes.
//
// 26, session server: each request renews a session that stays. A client in another process sends
// on 16 connections for two seconds, from half a second before the first expiry, without waiting for
// replies. Peak RSS is the server's, and is known on Linux only.
//
// 28, vegeta: each measurement copies v12.13.0 from the module cache to a temporary directory,
// runs usetimers there or not, builds it, and lets it send for a second to a minimal server on
// loopback. It needs the go command, and on first use the module proxy.
//
// 29, durable: each measurement runs ./durable/measure, which starts a new PostgreSQL with default
// settings on a Unix socket, so it needs the go command and PostgreSQL's programs. A burst is timed
// from the worker's start until every end is recorded. For it, River has the settings of its own
// benchmark; for lateness, its default poll of 1 s, and in one more line a poll of 20 ms. Memory is
// the peak while the lone jobs run. The trials with 1M stored take part in the first round only.
//
// c1 to c7, cliffs: equal deadlines; descending ones; timeouts extended for ever; all
// stopped at once; a 1 ms ticker while others are filed and expire; GOMAXPROCS=1; 64
// goroutines. A tick that is dropped counts as late until the next one arrives.
//
// c8, backlog: timers of 1 ms follow one another, and should be late by no more than that.
//
// c9, listing: a goroutine calls Jobs without pause, and one job runs every millisecond. Each
// step arms a callback that blocks, and a timer due 100 µs after it. The standard library's
// timers run beside the same jobs.
//
// # Peers
//
// go-zero's TimingWheel has a 10 ms tick. It may fire a tick early and has no reusable
// timer, so it is left out of rows 3, 6, 10 to 13 and 9's scattered order. It takes fewer steps than the others
// in rows 1, 2, 4 and 5, and has 4 µs of lead time per timer in rows 8 and 9. go-quartz is
// left out of the leap-day spec, which it answers wrongly. The bare wheel has no clock,
// lock or callbacks, and takes part in rows 3 to 5; in row 3 it is called directly. Off
// Linux, the sides that need epoll are left out.
package main
