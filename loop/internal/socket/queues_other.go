//go:build !linux

package socket

// Queues is zero: only Linux is asked.
func (Socket) Queues() Queues { return Queues{} }
