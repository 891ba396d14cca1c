//go:build !linux

package socket

import (
	"errors"
	"syscall"
)

const canSplice = false

// Splicer does nothing: only Linux has splice.
type Splicer struct{}

func (*Splicer) Buffered() int                           { return 0 }
func (*Splicer) Fill(syscall.RawConn, int) (int, error)  { return 0, errors.ErrUnsupported }
func (*Splicer) Drain(syscall.RawConn, int) (int, error) { return 0, errors.ErrUnsupported }
func (*Splicer) Unload() ([]byte, error)                 { return nil, errors.ErrUnsupported }
func (*Splicer) Release()                                {}
