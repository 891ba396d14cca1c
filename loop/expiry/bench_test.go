package expiry_test

import (
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop/expiry"
)

func residents(b *testing.B, expired func(_, _ uint64)) *expiry.Map[uint64, uint64] {
	m := expiry.New(newLoop(b), expired)
	b.Cleanup(m.Close)
	for key := range uint64(unlessShort(1e6, 1e3)) {
		m.Set(^key, 0, time.Minute+rand.N(time.Minute))
	}
	return m
}

func BenchmarkSetDelete(b *testing.B) {
	m := residents(b, nil)
	for key := uint64(4096); b.Loop(); key++ {
		m.Set(key, 0, 5*time.Second)
		m.Delete(key - 4096)
	}
}

func BenchmarkSetExpire(b *testing.B) {
	var pending sync.WaitGroup
	m := residents(b, func(_, _ uint64) { pending.Done() })
	for key := uint64(0); b.Loop(); key++ {
		pending.Add(1)
		m.Set(key, 0, 10*time.Millisecond)
	}
	pending.Wait()
}
