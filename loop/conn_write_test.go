package loop

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"
)

// quicStream is a stream with the addresses of the UDP socket beneath it.
type quicStream struct{ net.Conn }

func (quicStream) LocalAddr() net.Addr { return &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 443} }

// writeRecorder notes the size of each Write, and takes it.
type writeRecorder struct {
	net.Conn
	sizes []int
}

func (r *writeRecorder) Write(p []byte) (int, error) {
	r.sizes = append(r.sizes, len(p))
	return len(p), nil
}

func TestAStreamWithAUDPAddressStaysOpenForASteadyReader(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		const pieces = 20
		inner, peer := net.Pipe()
		c := open().IdleConn(quicStream{inner}, connTimeout)
		var stopped time.Time
		var reader sync.WaitGroup
		reader.Go(func() {
			for range pieces {
				time.Sleep(connTimeout - 1)
				_, _ = io.CopyN(io.Discard, peer, smallPiece)
			}
			stopped = time.Now()
		})
		n, err := c.Write(make([]byte, 2*pieces*smallPiece))
		reader.Wait()
		if n != pieces*smallPiece {
			t.Errorf("wrote %d, want the %d that the peer was willing to read", n, pieces*smallPiece)
		}
		wantIdleError(t, "Write", err)
		wantIdleBounds(t, time.Since(stopped), connTimeout)
	})
}

func TestWhichWritesAreSplit(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		l := open()
		for name, test := range map[string]struct {
			opts []ConnOption
			size int
			want []int
		}{
			"a message of unknown kind": {nil, 40000, []int{40000}},
			"the largest such":          {nil, 64 << 10, []int{64 << 10}},
			"beyond that":               {nil, 64<<10 + 1, []int{smallPiece, smallPiece, smallPiece, smallPiece, 1}},
			"empty":                     {nil, 0, []int{0}},
			"WholeWrites":               {[]ConnOption{WholeWrites()}, 1 << 20, []int{1 << 20}},
			"ReadsOnly":                 {[]ConnOption{ReadsOnly()}, 1 << 20, []int{1 << 20}},
			"SplitWrites":               {[]ConnOption{SplitWrites()}, smallPiece + 1, []int{smallPiece, 1}},
			"the later option":          {[]ConnOption{SplitWrites(), WholeWrites(), {}}, 1 << 20, []int{1 << 20}},
		} {
			pipe, _ := net.Pipe()
			inner := &writeRecorder{Conn: pipe}
			c := l.IdleConn(inner, connTimeout, test.opts...)
			if n, err := c.Write(make([]byte, test.size)); n != test.size || err != nil || !slices.Equal(inner.sizes, test.want) {
				t.Errorf("%s: Write = %d, %v in writes of %v, want %v", name, n, err, inner.sizes, test.want)
			}
			wantReadExpires(t, c, connTimeout)
		}
	})
}

func TestAWholeWriteToADeadPeerExpires(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		c, _ := idlePipe(t, open(), connTimeout, WholeWrites())
		start := time.Now()
		_, err := c.Write(make([]byte, 1<<20))
		wantIdleError(t, "Write", err)
		wantIdleBounds(t, time.Since(start), connTimeout)
	})
}

func TestWriteBuffersLeavesWhatItDidNotWrite(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		c, peer := idlePipe(t, open(), connTimeout)
		go func() { _, _ = io.ReadFull(peer, make([]byte, 4)) }()
		b := net.Buffers{[]byte("abc"), []byte("def"), []byte("g")}
		n, err := c.WriteBuffers(&b)
		wantIdleError(t, "WriteBuffers", err)
		if left := bytes.Join(b, []byte("|")); n != 4 || string(left) != "ef|g" {
			t.Errorf("wrote %d and left %q", n, left)
		}
	})
}

func TestACopyThatWaitsForItsSourceHoldsUpNoWrite(t *testing.T) {
	inRealTime(t, func(t *testing.T, open opener) {
		c, peer := idlePipe(t, open(), time.Hour)
		source, feed := io.Pipe()
		defer feed.Close()
		go func() { _, _ = c.ReadFrom(source) }()
		go func() { _, _ = io.WriteString(feed, "a"); _, _ = io.WriteString(c, "b") }()
		got := make([]byte, 2)
		_ = peer.SetReadDeadline(time.Now().Add(patience))
		if _, err := io.ReadFull(peer, got); err != nil {
			t.Fatalf("read %q: %v", got, err)
		}
	})
}

func TestAConnWithNoSocket(t *testing.T) {
	inFakeTime(t, func(t *testing.T, open opener) {
		c, peer := idlePipe(t, open(), connTimeout)
		if raw, err := c.SyscallConn(); raw != nil || !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("SyscallConn = %v, %v", raw, err)
		}
		if err := errors.Join(c.SetKeepAlive(true), c.SetKeepAlivePeriod(time.Minute),
			c.SetKeepAliveConfig(net.KeepAliveConfig{}), c.SetNoDelay(true)); err != nil {
			t.Errorf("TCP settings: %v, want them ignored", err)
		}
		wantPipeWorks(t, c, peer)
	})
}
