// Package yieldsync names the locks, atomics and goroutines of the engine. They are those of the
// standard library. With the build tag yieldpoints, each operation first yields to Explore, so that
// a test chooses the order in which the real code's goroutines take their steps.
//
// Code that is explored must start goroutines and block only through this package, and must not
// hold a lock of package sync across one of its operations.
package yieldsync
