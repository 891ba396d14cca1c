// Package skipnotice tells whoever runs the tests that some were skipped for lack of a program.
package skipnotice

import (
	"fmt"
	"os"
	"testing"
)

// Print is for TestMain. It also writes to the terminal, since "go test ./..." hides the output of
// a package that passes. The variable is the one that turns the skip into a failure.
func Print(what string, reason error, variable string) {
	message := fmt.Sprintf("SKIPPED: %s: %v. Set %s=1 to make this a failure.", what, reason, variable)
	fmt.Println(message)
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil && !testing.Verbose() {
		fmt.Fprintln(terminal, message)
		terminal.Close()
	}
}
