// Package weakchan lets a timer send on a channel without keeping that channel alive.
//
// A program may drop a ticker and go on receiving from its channel, so only the collection of the
// channel itself shows that a timer is no longer wanted. Package weak cannot tell that: reading a
// weak pointer during a collection keeps its object alive, and a fast ticker would do so during
// every collection. So a Ref keeps the channel's address as a number, and a finalizer erases the
// number before the memory can be reused. This relies on Go's heap not moving objects.
//
// In a synctest bubble a Ref does use package weak. There the channel points to its bubble, which
// may lead back to the channel, and a finalizer would keep such a cycle for ever. Fake time seldom
// moves during a collection.
//
// A finalizer costs several times as much as a timer. Most timers end soon, so a Ref first holds
// its channel in the ordinary way, and lets go only if it is still in use after a collection.
//
// Go's goroutineleak profile takes a goroutine for leaked if only it can reach the channel that it
// waits on, and waking it is then a fatal error. So in a program that has that profile, a Ref never
// lets go.
package weakchan

import (
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
	"unsafe"
	"weak"
)

// Ref refers to one channel, always the same, on behalf of a timer. It must not be copied.
type Ref struct {
	group    *group // whose lock guards the other fields
	owner    Owner
	inBubble bool

	strong  chan time.Time     // from Hold until Release, or until the Ref is weak
	index   int                // in group.strong, while strong is set and LetsGo
	isWeak  bool               // once set, it stays so
	address uintptr            // of the channel while the Ref is weak, until the channel is collected
	pointer weak.Pointer[byte] // in place of address, in a bubble
}

// Owner is the timer that a Ref belongs to.
type Owner interface {
	// ChannelCollected is called, on a goroutine of the runtime's, once nobody can receive.
	ChannelCollected()
}

// group is a share of the process's Refs, so that callers seldom meet on a lock.
type group struct {
	mu       sync.Mutex
	strong   []*Ref
	watching bool // weakenAll will run after a collection
	_        [64]byte
}

var groups [64]group

// LetsGo reports whether Refs let go of their channels in this program.
var LetsGo = sync.OnceValue(func() bool { return pprof.Lookup("goroutineleak") == nil })

// Init prepares r. Refs with the same shard number share a lock.
func (r *Ref) Init(owner Owner, shard int, inBubble bool) {
	r.owner, r.group, r.inBubble = owner, &groups[shard%len(groups)], inBubble
}

// Hold makes Send work for as long as anything else can reach c.
func (r *Ref) Hold(c chan time.Time) {
	g := r.group
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.strong != nil || r.isWeak {
		return
	}
	r.strong = c
	if !LetsGo() {
		return
	}
	r.index = len(g.strong)
	g.strong = append(g.strong, r)
	if !g.watching {
		g.watching = true
		// The new object is garbage at once, so its cleanup follows the next collection.
		runtime.AddCleanup(new(*byte), (*group).weakenAll, g)
	}
}

// Release says that no Send will come before the next Hold.
func (r *Ref) Release() {
	r.group.mu.Lock()
	defer r.group.mu.Unlock()
	r.dropStrong()
}

// Send sends value, unless the channel is full or has been collected.
func (r *Ref) Send(value time.Time) {
	r.group.mu.Lock()
	defer r.group.mu.Unlock()
	select {
	case r.channel() <- value:
	default:
	}
}

// channel returns nil once the channel is collected. The finalizer needs the lock, so the result is
// valid for as long as the caller holds that. A channel value is a pointer.
func (r *Ref) channel() chan time.Time {
	switch {
	case !r.isWeak:
		return r.strong
	case r.inBubble:
		pointer := r.pointer.Value()
		return *(*chan time.Time)(unsafe.Pointer(&pointer))
	}
	return *(*chan time.Time)(unsafe.Pointer(&r.address))
}

func (r *Ref) dropStrong() {
	listed := r.strong != nil && LetsGo()
	r.strong = nil
	if !listed {
		return
	}
	g := r.group
	last := len(g.strong) - 1
	moved := g.strong[last]
	g.strong[r.index], moved.index = moved, r.index
	g.strong[last], g.strong = nil, g.strong[:last]
}

// weakenAll makes the group's Refs weak. It takes the lock for one at a time.
func (g *group) weakenAll() {
	g.mu.Lock()
	g.watching = false
	count := len(g.strong)
	g.mu.Unlock()
	// Removing a Ref moves the last one down into its place, so going downward misses none.
	for i := count - 1; i >= 0; i-- {
		g.weaken(i)
	}
	g.mu.Lock()
	g.strong = append([]*Ref(nil), g.strong...) // so that a burst does not hold memory for good
	g.mu.Unlock()
}

func (g *group) weaken(index int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if index >= len(g.strong) {
		return
	}
	r := g.strong[index]
	channel := *(**byte)(unsafe.Pointer(&r.strong))
	r.dropStrong()
	r.isWeak = true
	// The owner may lead back to the channel, through its loop. A strong pointer from the
	// finalizer would then keep both for ever.
	ref := weak.Make(r)
	if r.inBubble {
		r.pointer = weak.Make(channel)
		runtime.AddCleanup(channel, collected, ref)
		return
	}
	r.address = uintptr(unsafe.Pointer(channel))
	runtime.SetFinalizer(channel, func(*byte) { collected(ref) })
}

func collected(ref weak.Pointer[Ref]) {
	r := ref.Value()
	if r == nil {
		return
	}
	r.group.mu.Lock()
	r.address = 0
	r.group.mu.Unlock()
	r.owner.ChannelCollected()
	countDropped()
}
