// Package durable tests loop/durable on real drivers and servers: one conformance suite on SQLite
// and PostgreSQL, and faults with real processes.
//
// The tests start a PostgreSQL of their own. If none is installed they skip it and say so, or fail
// if TICKLOOP_REQUIRE_POSTGRES is set. The build tag nosqlite leaves SQLite out, as its driver
// takes minutes to compile for the race detector.
package durable
