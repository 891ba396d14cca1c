// Package durable keeps jobs in a database, so that they outlive a process and run once across
// replicas. It uses database/sql and imports no driver.
//
// An occurrence whose end was recorded never runs again. A run whose process died or lost its
// lease runs again with the next [Run.Attempt], unless its job is [Job.AtMostOnce]. Every other
// occurrence either runs or is counted as skipped or missed, by the rules of package loop.
//
// There is no leader. A replica locks the rows that are due, writes a lease into each and commits;
// it renews the leases while the handlers run, and records the results in batches. The database's
// clock decides what is due and which lease has ended.
package durable
