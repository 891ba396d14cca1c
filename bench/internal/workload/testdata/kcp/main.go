// This program opens kcp-go sessions that send nothing, and prints the CPU time and the elapsed
// time of keeping them.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/xtaci/kcp-go/v5"
)

// updateInterval is kcp-go's default time between two updates of a session.
const updateInterval = 100 * time.Millisecond

func main() {
	sessions := flag.Int("n", 0, "number of sessions")
	span := flag.Duration("span", 0, "time to measure for")
	flag.Parse()

	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(err)
	// Sessions of a server begin at different times, so their updates are spread over the interval.
	start := time.Now()
	for i := range *sessions {
		time.Sleep(time.Until(start.Add(updateInterval * time.Duration(i) / time.Duration(*sessions))))
		_, err := kcp.NewConn3(uint32(i), conn.LocalAddr(), nil, 0, 0, conn)
		check(err)
	}
	// One more task, at the sessions' rate, shows that the scheduler keeps up.
	var updates atomic.Int64
	var update func()
	update = func() {
		updates.Add(1)
		kcp.SystemTimedSched.Put(update, time.Now().Add(updateInterval))
	}
	runtime.GC()
	time.Sleep(updateInterval)

	start, startCPU := time.Now(), cpu()
	update()
	time.Sleep(*span)
	used, elapsed := cpu()-startCPU, time.Since(start)
	if want := int64(*span/updateInterval) * 3 / 4; updates.Load() < want {
		log.Fatalf("%d updates, want %d or more", updates.Load(), want)
	}
	check(json.NewEncoder(os.Stdout).Encode(map[string]time.Duration{"CPU": used, "Wall": elapsed}))
}

func cpu() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
