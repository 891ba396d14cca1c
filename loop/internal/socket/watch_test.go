package socket

import (
	"testing"
	"time"
)

const ago = time.Second

func sending(unacked int, acked uint64) Queues {
	return Queues{Counted: true, Unacked: unacked, Acked: acked, SinceSent: ago}
}

func receiving(unread int, received uint64) Queues {
	return Queues{Counted: true, Unread: unread, Received: received, SinceReceived: ago}
}

func TestWhatSamplesShow(t *testing.T) {
	type step struct {
		sample Queues
		want   time.Duration
	}
	const early, late = ago - kernelTick, ago + kernelTick
	arrival := (*Watch).SinceArrival
	send := func(w *Watch) time.Duration { return w.SinceSend(0) }
	sendOf100 := func(w *Watch) time.Duration { return w.SinceSend(100) }
	traffic := func(w *Watch) time.Duration { return w.latest.SinceTraffic(w.previous, false) }
	input := func(w *Watch) time.Duration { return w.latest.SinceTraffic(w.previous, true) }
	backlogTo20 := func(w *Watch) time.Duration { return w.SinceBacklogSend(20) }
	for name, test := range map[string]struct {
		hidden bool
		ask    func(*Watch) time.Duration
		steps  []step
	}{
		"nothing to see arrive": {false, arrival, []step{{Queues{}, Never}}},
		"nothing arrived":       {false, arrival, []step{{receiving(0, 0), Never}}},
		"arrived, unread":       {false, arrival, []step{{receiving(5, 5), early}}},
		"arrived, read":         {false, arrival, []step{{receiving(0, 5), late}}},
		"uncounted arrivals":    {false, arrival, []step{{Queues{Unread: 5}, 0}, {Queues{Unread: 6}, 0}, {Queues{Unread: 6}, Never}}},
		"hidden arrivals":       {true, arrival, []step{{receiving(5, 5), early}, {receiving(9, 9), early}, {receiving(10, 11), early}}},
		"a neighbour reads all": {true, arrival, []step{{receiving(0, 5), Never}}},
		"a neighbour lags":      {true, arrival, []step{{receiving(5, 5), early}, {receiving(5, 50), Never}}},

		"nothing to see sent": {false, send, []step{{Queues{}, Never}}},
		"nothing sent":        {false, send, []step{{sending(0, 0), Never}}},
		"dead peer":           {false, send, []step{{sending(5, 9), 0}, {sending(5, 9), Never}}},
		"refilled":            {false, send, []step{{sending(5, 1), 0}, {sending(5, 9), 0}, {sending(5, 9), Never}}},
		"drained":             {false, send, []step{{sending(5, 1), 0}, {sending(0, 6), late}}},
		"uncounted sends":     {false, send, []step{{Queues{Unacked: 5}, 0}, {Queues{Unacked: 4}, 0}, {Queues{Unacked: 4}, Never}}},
		"uncounted drain":     {false, send, []step{{Queues{Unacked: 5}, 0}, {Queues{}, 0}, {Queues{}, Never}}},
		"hidden drain":        {true, send, []step{{sending(9, 1), 0}, {sending(4, 6), 0}, {sending(0, 10), late}}},
		"a neighbour writes":  {true, send, []step{{sending(5, 1), 0}, {sending(5, 9), Never}}},
		"a hidden write":      {true, sendOf100, []step{{sending(5, 0), 0}, {sending(5, 110), 0}, {sending(5, 220), Never}}},

		"no traffic":            {false, traffic, []step{{sending(0, 0), Never}}},
		"a request":             {false, traffic, []step{{receiving(0, 5), early}}},
		"input that waits":      {false, traffic, []step{{receiving(5, 5), early}, {receiving(5, 5), early}}},
		"old input being read":  {false, traffic, []step{{receiving(8, 9), 0}, {receiving(0, 9), 0}, {receiving(0, 9), early}}},
		"an answer":             {false, traffic, []step{{sending(0, 5), early}}},
		"retransmissions":       {false, traffic, []step{{sending(5, 9), 0}, {sending(5, 9), Never}}},
		"a slow reader":         {false, traffic, []step{{sending(5, 1), 0}, {sending(5, 9), 0}}},
		"output with ReadsOnly": {false, input, []step{{sending(5, 1), Never}, {sending(0, 9), Never}}},

		"pings alone":       {false, backlogTo20, []step{{sending(0, 20), Never}, {sending(4, 24), Never}, {sending(4, 28), Never}}},
		"backlog, then not": {false, backlogTo20, []step{{sending(9, 15), 0}, {sending(4, 24), 0}, {sending(4, 28), Never}}},
		"backlog is stuck":  {false, backlogTo20, []step{{sending(5, 15), 0}, {sending(9, 15), Never}}},
		"uncounted backlog": {false, backlogTo20, []step{{Queues{Unacked: 5}, Never}, {Queues{Unacked: 9}, Never}, {Queues{Unacked: 8}, 0}}},
	} {
		w := Watch{Hidden: test.hidden}
		for round := range 2 {
			for i, step := range test.steps {
				w.Add(step.sample)
				if got := test.ask(&w); got != step.want {
					t.Errorf("%s, round %d, sample %d: %v, want %v", name, round, i, got, step.want)
				}
			}
			w.Restart()
		}
	}
}
