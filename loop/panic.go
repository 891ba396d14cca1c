package loop

import "github.com/tickloop/tickloop/loop/internal/engine"

// PanicError describes a callback that panicked or called [runtime.Goexit].
type PanicError struct {
	Value any    // what was passed to panic; nil for runtime.Goexit
	Stack []byte // the goroutine's stack at that point
}

// Error returns the panic's value, without the stack.
func (e *PanicError) Error() string { return (*engine.Panic)(e).Error() }

// Unwrap returns the panic's value if that is an error.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}
