// Bench measures tickloop against its peers and prints a table of ratios.
//
//	go -C bench run .                          every row but the cliffs
//	go -C bench run . -quick                   every row at a tiny size, to see that it works
//	go -C bench run . -rows cliffs             the worst cases of a timer store
//	go -C bench run . -json run.json           keep every sample
//	go -C bench run . -from a.json,b.json -publish ../docs
//	go -C bench run . -rows burst -against OLD compare with bench as built at another commit
//	go -C bench run . -rows firing -variants dense -sides epoll -cpuprofile cpu.prof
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
// is reached through one interface call per operation, except in the row touch.
//
// To keep the run short, the slow peers that no target rests on take part in the first
// round only, and the table says so. The flag -aside-rounds gives them more.
//
// With -against, the other build takes the place of the peers in every measurement that both
// have. A line is missed where the cost has grown by more than 5%.
//
// Resident timers are due at random in 30 to 60 s. Each workload checks that they
// did not fire and are still pending, or that the timers meant to fire did so once.
//
// # Rows
//
// Each row has a name, and -list shows them. Package internal/suite describes each workload
// beside the function that defines it.
//
// # Peers
//
// go-zero's TimingWheel has a 10 ms tick. It may fire a tick early and has no reusable timer, so
// it takes part only in the rows of cost and of firing in order. It takes fewer steps than the
// others, and has 4 µs of lead time for each timer that fires. go-quartz is left out of the
// leap-day spec, which it answers wrongly. The bare wheel has no clock, lock or callbacks. Off
// Linux, the sides that need epoll are left out.
package main
