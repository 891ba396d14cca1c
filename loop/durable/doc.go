// Package durable keeps jobs in a database, so that they outlive a process and run once across
// replicas. It uses database/sql and imports no driver.
//
// A program gives [Open] a [Store] and its handlers, by name. [Scheduler.Put] then stores each
// [Job]: a name, a handler, a trigger and a payload. [Scheduler.PutTx] does so in the program's own
// transaction. When a job is due, one of the replicas that have its handler calls it.
// [Scheduler.Find], [Scheduler.History] and [Scheduler.Handlers] show how the jobs stand, and
// [Scheduler.Rerun], [Scheduler.CancelRun] and [Scheduler.LimitHandler] are for whoever is on call.
//
// An occurrence whose end was recorded never runs again by itself. A run whose process died or
// lost its lease runs again with the next [Run.Attempt], unless its job is [Job.AtMostOnce] or it
// was lost 5 times in a row. Every other occurrence either runs or is counted as skipped or missed,
// by the rules of package loop.
//
// There is no leader. A replica locks the rows that are due, writes a lease into each and commits;
// it renews the leases while the handlers run, and records the results in batches. The database's
// clock decides what is due and which lease has ended.
package durable
