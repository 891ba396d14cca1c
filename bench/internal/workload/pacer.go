package workload

import (
	"container/heap"
	"errors"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/tickloop/tickloop/loop/local"
)

const packetSize = 1200

// A Pacer calls send once for each of a number of packets, from one goroutine. due holds the time
// of each flow's next packet, which send moves on.
type Pacer func(due []time.Time, packets int, send func(flow int) error) error

// LocalPacer has a local.Timer for each flow.
func LocalPacer(signal Signal) Pacer { return signal.pace }

func (signal Signal) pace(due []time.Time, packets int, send func(int) error) error {
	q, timers := local.New[int](), make([]local.Timer[int], len(due))
	defer q.Close()
	for flow := range timers {
		timers[flow].Value = flow
		q.ResetAt(&timers[flow], due[flow])
	}
	wait, err := signal(q)
	for ; err == nil; err = wait() {
		for t := range q.Due(time.Now()) {
			packets--
			if err := send(t.Value); err != nil || packets == 0 {
				return err
			}
			q.ResetAt(t, due[t.Value])
		}
	}
	return err
}

// SleepPacer sleeps until each packet of a single flow is due.
func SleepPacer(sleep func(time.Duration) error) Pacer {
	return func(due []time.Time, packets int, send func(int) error) error {
		for range packets {
			if err := sleep(time.Until(due[0])); err != nil {
				return err
			}
			if err := send(0); err != nil {
				return err
			}
		}
		return nil
	}
}

// StdPacer has a heap of flows, and one time.Timer in a select.
func StdPacer(due []time.Time, packets int, send func(int) error) error {
	flows := &flowHeap{due: due}
	for flow := range due {
		heap.Push(flows, flow)
	}
	timer, quit := time.NewTimer(0), make(chan error)
	for ; packets > 0; packets-- {
		flow := flows.order[0]
		if wait := time.Until(due[flow]); wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case err := <-quit:
				return err
			}
		}
		if err := send(flow); err != nil {
			return err
		}
		heap.Fix(flows, 0)
	}
	return nil
}

type flowHeap struct {
	due   []time.Time
	order []int
}

func (h *flowHeap) Len() int           { return len(h.order) }
func (h *flowHeap) Less(i, j int) bool { return h.due[h.order[i]].Before(h.due[h.order[j]]) }
func (h *flowHeap) Swap(i, j int)      { h.order[i], h.order[j] = h.order[j], h.order[i] }
func (h *flowHeap) Push(flow any)      { h.order = append(h.order, flow.(int)) }
func (h *flowHeap) Pop() any           { panic("flows never end") }

// Steps is the metric of the work that other goroutines did each second.
const Steps = "steps/s"

// HalfBusy is f in a process whose every core is busy for 50 ms in each 100. While it is, two
// goroutines for each core compute for 20 µs at a time, and yield in between.
func HalfBusy(f Func) Func {
	const period = 100 * time.Millisecond
	return func(env Env) (Sample, error) {
		var steps atomic.Int64
		start := time.Now()
		for range 2 * runtime.GOMAXPROCS(0) {
			go func() {
				for {
					if phase := time.Since(start) % period; phase >= period/2 {
						time.Sleep(period - phase)
					}
					compute(20 * time.Microsecond)
					steps.Add(1)
					runtime.Gosched()
				}
			}()
		}
		// The steps are read in the idle half of each period, so that they cover whole periods.
		var counts []int64
		var s Sample
		ended := make(chan error)
		go func() {
			var err error
			s, err = f(env)
			ended <- err
		}()
		for next := start.Add(period * 3 / 4); ; next = next.Add(period) {
			select {
			case <-time.After(time.Until(next)):
				counts = append(counts, steps.Load())
			case err := <-ended:
				if err != nil {
					return nil, err
				}
				periods := len(counts) - 1
				if periods < 1 {
					return nil, fmt.Errorf("the measurement ended within two periods of %v", period)
				}
				s[Steps] = float64(counts[periods]-counts[0]) / float64(periods) / period.Seconds()
				return s, nil
			}
		}
	}
}

// PacePackets measures how late each packet is handed to a UDP socket, which another process
// reads. The packets are a mean of gap apart; each flow has a fixed period and a random phase.
func PacePackets(pacer Pacer, flows int, gap, span time.Duration) Func {
	return func(env Env) (Sample, error) {
		receiver, err := startClient(clientOrder{Receive: true})
		if err != nil {
			return nil, err
		}
		var addr string
		if err := receiver.results.Decode(&addr); err != nil {
			return nil, err
		}
		conn, err := net.Dial("udp", addr)
		if err != nil {
			return nil, err
		}
		defer conn.Close()

		packets, period := int(span/gap), gap*time.Duration(flows)
		late, packet := make([]time.Duration, 0, packets), make([]byte, packetSize)
		due, rng, start := make([]time.Time, flows), env.rand(delayStream), time.Now().Add(10*time.Millisecond)
		for flow := range due {
			due[flow] = start.Add(between(rng, 0, period))
		}
		s, err := env.measure(func() (int, error) {
			return packets, pacer(due, packets, func(flow int) error {
				late = append(late, time.Since(due[flow]))
				due[flow] = due[flow].Add(period)
				_, err := conn.Write(packet)
				return err
			})
		})
		var received int
		if err := errors.Join(err, receiver.finish(&received)); err != nil {
			return nil, err
		}
		if err := s.addPercentiles(late); err != nil {
			return nil, err
		}
		switch {
		case late[0] < 0:
			return nil, fmt.Errorf("a packet left %v early", -late[0])
		case received < packets/2:
			return nil, fmt.Errorf("%d of %d packets came: %w", received, packets, ErrOverrun)
		}
		s[Lost] = 100 * float64(packets-received) / float64(packets)
		return s, nil
	}
}
