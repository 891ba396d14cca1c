package weakchan

import (
	"io"
	"runtime"
	"runtime/pprof"
	"testing"
	"time"
)

func TestLeakProfileLeavesAWaitingReceiverAlone(t *testing.T) {
	profile := pprof.Lookup("goroutineleak")
	if profile == nil {
		t.Skip("needs GOEXPERIMENT=goroutineleakprofile")
	}
	owners, received := make(chan *owner), make(chan time.Time)
	go func() {
		c := make(chan time.Time, 1)
		owners <- hold(c)
		received <- <-c
	}()
	o := <-owners
	runtime.GC()
	within(100*time.Millisecond, o.hasLetGo)
	if err := profile.WriteTo(io.Discard, 1); err != nil {
		t.Fatal(err)
	}
	o.Send(time.Time{}) // a fatal error, if the receiver was taken for leaked
	<-received
}
