//go:build !linux

package socket

// Queues is zero: only Linux is asked.
func (Socket) Queues() Queues { return Queues{} }

// ProbeQueues is zero, like Queues.
func (Socket) ProbeQueues() Queues { return Queues{} }

// ShowsAllTraffic is false, since Queues shows nothing.
func (Socket) ShowsAllTraffic() bool { return false }
