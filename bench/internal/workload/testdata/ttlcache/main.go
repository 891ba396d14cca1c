// This program fills a ttlcache with keys that expire evenly, and prints the CPU time and the
// elapsed time of their expiry.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/jellydator/ttlcache/v3"
)

func main() {
	keys := flag.Int("n", 0, "number of keys")
	span := flag.Duration("span", 0, "time over which they expire")
	flag.Parse()

	cache := ttlcache.New[int, int]()
	first := time.Now().Add(200 * time.Millisecond)
	for key := range *keys {
		due := first.Add(*span * time.Duration(key) / time.Duration(*keys))
		cache.Set(key, key, max(time.Until(due), 1)) // zero or less would mean no expiry
	}
	runtime.GC()
	go cache.Start()
	sleepUntil(first)

	start, startCPU := time.Now(), cpu()
	sleepUntil(first.Add(*span))
	for cache.Metrics().Evictions < uint64(*keys) {
		if time.Since(start) > *span+time.Minute {
			log.Fatal("some keys never expired")
		}
		sleepUntil(time.Now().Add(time.Millisecond))
	}
	if err := json.NewEncoder(os.Stdout).Encode(map[string]time.Duration{"CPU": cpu() - startCPU, "Wall": time.Since(start)}); err != nil {
		log.Fatal(err)
	}
}

func sleepUntil(t time.Time) { time.Sleep(time.Until(t)) }

func cpu() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
