package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// resources is what the process holds at one moment.
type resources struct {
	goroutines  int
	descriptors string // "unknown" where there is no /dev/fd
	heap        int64
	records     int64 // the part of heap that goroutineRecords counts
}

func measureResources() resources {
	// Finished goroutines get time to exit. Sleeping also makes the runtime open its own
	// poller, whose descriptors would otherwise look like a leak later.
	time.Sleep(20 * time.Millisecond)
	runtime.GC() // what a sync.Pool holds outlives one collection
	r := resources{goroutines: runtime.NumGoroutine(), descriptors: "unknown", heap: liveHeap()}
	r.records = goroutineRecords()
	if open, err := os.ReadDir("/dev/fd"); err == nil {
		r.descriptors = strconv.Itoa(len(open) - 1) // less the one that read the directory
	}
	return r
}

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// goroutineRecords returns the bytes of heap that the runtime took to start goroutines. It keeps
// them for later goroutines and never frees them. The sum is exact if MemProfileRate is 1.
func goroutineRecords() (bytes int64) {
	var profile []runtime.MemProfileRecord
	n, complete := runtime.MemProfile(nil, false)
	for !complete {
		profile = make([]runtime.MemProfileRecord, n+50)
		n, complete = runtime.MemProfile(profile, false)
	}
	for _, record := range profile[:n] {
		frames := runtime.CallersFrames(record.Stack())
		for frame, more := (runtime.Frame{}), true; more; {
			frame, more = frames.Next()
			if frame.Function == "runtime.newproc1" {
				bytes += record.InUseBytes()
			}
		}
	}
	return bytes
}

func printResources(start, end resources) {
	const row = "  %-28s %10v %10v\n"
	fmt.Printf("\n"+row, "", "at start", "now")
	fmt.Printf(row, "goroutines", start.goroutines, end.goroutines)
	fmt.Printf(row, "descriptors", start.descriptors, end.descriptors)
	fmt.Printf(row, "heap", megabytes(start.heap), megabytes(end.heap))
	fmt.Printf(row, "  Go's records of goroutines", megabytes(start.records), megabytes(end.records))
	fmt.Printf(row, "  everything else", megabytes(start.heap-start.records), megabytes(end.heap-end.records))
}

func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// explainDescriptors adds the remedy to an error that comes of having too few descriptors.
func explainDescriptors(err error) error {
	if outOfDescriptors(err) {
		return fmt.Errorf("%w; each connection takes a descriptor: raise the limit (ulimit -n) or give load a lower -conns", err)
	}
	return err
}
