package schedule

import (
	"errors"
	"fmt"
)

const (
	maxDepth = 64 // levels of nesting in one tree

	// MaxSize is the most schedules in one tree, itself included.
	MaxSize = 10_000
)

// ErrSearchLimit means that a search used up its allowance of work.
var ErrSearchLimit = errors.New("trigger: search gave up")

// CheckLimits refuses a tree that is too large or too deep.
func CheckLimits(size, depth int) error {
	switch {
	case depth > maxDepth:
		return fmt.Errorf("nested more than %d deep", maxDepth)
	case size > MaxSize:
		return fmt.Errorf("more than %d triggers combined", MaxSize)
	}
	return nil
}
