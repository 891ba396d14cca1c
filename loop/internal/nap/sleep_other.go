//go:build !linux

package nap

import (
	"errors"
	"time"
)

const supported = false

func (*realSystem) thread() int               { return 0 }
func (*realSystem) sleep(time.Duration) error { return errors.ErrUnsupported }
