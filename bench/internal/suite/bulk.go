package suite

import (
	"fmt"

	"github.com/tickloop/tickloop/bench/internal/workload"
)

// bulkRow measures io.Copy from a file in the page cache, io.Copy between two connections that are
// both wrapped or both bare, and WriteBuffers against Buffers.WriteTo. The peers run in the same
// process, move 256 KiB at a time, and count the bytes.
func bulkRow(s Size) Row {
	const bareConn = "bare-conn"
	mebibytes, calls := s.steps(256), s.steps(100_000)
	r := Row{Name: "bulk-io", Title: "Bulk I/O through a wrapped connection"}
	for _, v := range []struct {
		variant, label string
		transfer       workload.Transfer
		size           int64
	}{
		{"file", fmt.Sprintf("send a %d MiB file", mebibytes), workload.SendFile, int64(mebibytes) << 20},
		{"proxy", fmt.Sprintf("proxy %d MiB", mebibytes), workload.Proxy, int64(mebibytes) << 20},
		{"buffers", short(calls) + " net.Buffers of 8 × 100 B", workload.WriteBuffers, int64(calls) * workload.BuffersSize},
	} {
		r.add(v.variant, ours, workload.Bulk(v.transfer, v.size, true))
		r.add(v.variant, bareConn, workload.Bulk(v.transfer, v.size, false))
		r.compare(timeOf(v.label+": CPU", v.variant, workload.CPU), ours, bareConn, times(1/1.25))
		r.compare(timeOf(v.label+": elapsed", v.variant, workload.Wall), ours, bareConn, times(1/1.25))
	}
	return r
}
