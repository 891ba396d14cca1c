//go:build !linux

package local_test

import (
	"errors"
	"testing"
)

func TestFdIsUnsupported(t *testing.T) {
	if _, err := newQueue(t).Fd(); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Fd: %v", err)
	}
}
