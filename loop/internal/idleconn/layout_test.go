package idleconn

import (
	"testing"
	"unsafe"
)

// Among many connections each cache line is a miss, and each miss about a percent of a request.
func TestReadAndWriteUseTwoCacheLines(t *testing.T) {
	const line = 64
	var c Conn
	end, size := unsafe.Offsetof(c.writing)+unsafe.Sizeof(c.writing), unsafe.Sizeof(c)
	if unsafe.Sizeof(uintptr(0)) == 8 && (end > 2*line || size <= 240 || size > 256) {
		t.Errorf("their fields end at %d, and the %d bytes of a Conn must round up to 256 to be aligned", end, size)
	}
}
