package idleconn

// warn has the handler called, and starts one more timeout for the answer. The caller holds mu.
func (c *Conn) warn() {
	c.warned = true
	c.idle.Reset(c.timeout)
	if !c.dispatched {
		c.dispatched = true
		c.group.runOnWorker(c.runHandler)
	}
}

func (c *Conn) runHandler() {
	if c.beginHandler() {
		defer c.endHandler() // also if it panics
		// The handler may write to the connection inside, which lockWriter does not see. So mute
		// now, unless a write is under way: that is not the handler's, and counts if it resumes.
		if c.writing.TryLock() {
			c.setMuted(true)
			c.writing.Unlock()
		}
		c.handler()
	}
}

// beginHandler reports false if the connection was closed or used during the wait for a worker.
func (c *Conn) beginHandler() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	wanted := c.state.Load() == open && c.warned && !c.used.Load()
	c.dispatched = wanted
	c.inHandler.Store(wanted)
	return wanted
}

func (c *Conn) endHandler() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dispatched = false
	c.inHandler.Store(false)
	if c.writing.TryLock() {
		c.writing.Unlock()
	} else {
		c.muted.Store(false) // a write that is still under way cannot be the handler's
	}
}

// setMuted records whether the next bytes written may be the handler's. While c is muted, the peer
// makes progress only by taking bytes that were written earlier. The caller holds writing.
func (c *Conn) setMuted(muted bool) {
	if muted && !c.muted.Load() {
		c.backlogEnd.Store(c.socket.Queues().Written())
	}
	c.muted.Store(muted)
}
