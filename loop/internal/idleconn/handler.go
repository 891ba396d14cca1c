package idleconn

// warn starts the last timeout, and has the handler called. The caller holds mu.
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
		// It may ping through the connection inside, unseen by lockWriter. A write that is under
		// way is not its own, and still counts if it resumes.
		if c.writing.TryLock() {
			c.setMuted(true)
			c.writing.Unlock()
		}
		c.handler.OnIdle()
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
		c.muted.Store(false) // a write that outlasts the handler is not its own
	}
}

// setMuted notes whether what is written next may be the handler's. If so, the kernel's sending of
// it is no progress either: only that of the bytes before it. The caller holds writing.
func (c *Conn) setMuted(muted bool) {
	if muted && !c.muted.Load() {
		c.backlogEnd.Store(c.socket.Queues().Written())
	}
	c.muted.Store(muted)
}
