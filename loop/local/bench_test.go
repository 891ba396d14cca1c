package local_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/local"
)

func BenchmarkResetAt(b *testing.B) {
	q, timers := local.New[int](), make([]local.Timer[int], 10000)
	rng, order, now := rand.New(rand.NewPCG(1, 1)), make([]uint16, 1<<16), time.Now()
	for i := range order {
		order[i] = uint16(rng.IntN(len(timers)))
	}
	for i := 0; b.Loop(); i++ {
		q.ResetAt(&timers[order[uint16(i)]], now.Add(time.Minute+time.Duration(i)))
	}
}
