package loop

import (
	"testing"
	"time"
)

func TestWhatTheSendQueueDecides(t *testing.T) {
	type look struct {
		queue     sendQueue
		sinceSent time.Duration
		wantMore  time.Duration // 0 if the connection should be closed
	}
	const whole = connTimeout
	for name, looks := range map[string][]look{
		"cannot be seen":       {{}},
		"empty since a Write":  {{sendQueue{0, 9}, whole - kernelTick, 0}},
		"dead peer":            {{sendQueue{5, 9}, 0, whole}, {sendQueue{5, 9}, 0, 0}},
		"shrinking":            {{sendQueue{5, 0}, 0, whole}, {sendQueue{4, 0}, 0, whole}, {sendQueue{4, 0}, 0, 0}},
		"refilled":             {{sendQueue{5, 1}, 0, whole}, {sendQueue{5, 9}, 0, whole}, {sendQueue{5, 9}, 0, 0}},
		"drained unseen":       {{sendQueue{0, 9}, time.Second, whole - time.Second}, {sendQueue{0, 9}, whole, 0}},
		"drained since a look": {{sendQueue{5, 1}, 0, whole}, {sendQueue{0, 6}, time.Second, whole - time.Second}},
		"drained long ago":     {{sendQueue{5, 1}, 0, whole}, {sendQueue{0, 6}, time.Hour, 0}},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, func(t *testing.T, open opener) {
				c, _ := idlePipe(t, open(), connTimeout)
				for n, look := range looks {
					c.idle.Stop() // as after firing
					if closed := c.expire(look.queue, look.sinceSent); closed != (look.wantMore == 0) {
						t.Fatalf("look %d: closed = %v", n, closed)
					}
					if look.wantMore != 0 {
						when, _ := c.idle.timeout.Deadline()
						wantIdleBounds(t, time.Until(c.idle.timeout.Engine().Time(when)), look.wantMore)
					}
				}
			})
		})
	}
}
