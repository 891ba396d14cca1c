package workload

import (
	"encoding/json"
	"fmt"
	"path/filepath"
)

// Metrics of [Durable] and [DurableHandoff], beside the percentiles of lateness.
const (
	RunsPerSecond = "runs/s"
	DurableRSS    = "rss"
	DurableFind   = "find"
	DurableCounts = "counts"
	DurableIdle   = "idle"
)

// Durable runs the program in durable/measure with these flags. It is built only when a
// measurement needs it, since its drivers and River are slow to compile.
func Durable(flags ...string) Func { return durableProgram("./durable/measure", flags) }

// DurableHandoff runs the program in durable/handoff with these flags.
func DurableHandoff(flags ...string) Func { return durableProgram("./durable/handoff", flags) }

func durableProgram(pkg string, flags []string) Func {
	return func(Env) (s Sample, err error) {
		library, err := moduleDir("", "list", "-m", "-json", libraryModule)
		if err != nil {
			return nil, fmt.Errorf("this row must be run from within the checkout: %w", err)
		}
		out, err := goCommand(filepath.Join(library, "bench"), append([]string{"run", pkg}, flags...)...)
		if err != nil {
			return nil, err
		}
		err = json.Unmarshal(out, &s)
		return s, err
	}
}
