//go:build !linux

package workload

import "github.com/tickloop/tickloop/loop/local"

// ByDescriptor is [ByChannel] where a queue has no descriptor.
func ByDescriptor(q *local.Queue[int]) (func() error, error) { return ByChannel(q) }
