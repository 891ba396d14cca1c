// Package gotime tells which clock package time is going by.
package gotime

import (
	"bytes"
	"runtime"
	"time"
)

// HasMonotonic reports whether t has a monotonic reading. time.Now gives none in a synctest bubble,
// nor with the wall clock past 2157.
func HasMonotonic(t time.Time) bool {
	return t != t.Round(0) // Equal would ignore the reading looked for
}

// Bubble returns the number of the caller's testing/synctest bubble, or "" outside one.
func Bubble() string {
	if HasMonotonic(time.Now()) {
		return ""
	}
	// A real clock past 2157 has no monotonic reading either. Only the first line of a stack
	// trace tells the two apart: "goroutine 7 [running, synctest bubble 2]:".
	trace := make([]byte, 256)
	header, _, _ := bytes.Cut(trace[:runtime.Stack(trace, false)], []byte("\n"))
	_, rest, _ := bytes.Cut(header, []byte("synctest bubble "))
	return string(rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))])
}
