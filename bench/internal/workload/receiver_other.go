//go:build !linux

package workload

import (
	"encoding/json"
	"errors"
)

func receivePackets(<-chan struct{}, *json.Encoder) error { return errors.ErrUnsupported }
