//go:build !unix

package pgserver

import (
	"fmt"
	"os/exec"
)

func command(_, _ string, _ ...string) (*exec.Cmd, error) {
	return nil, fmt.Errorf("%w: the test server needs a Unix system", ErrUnavailable)
}
