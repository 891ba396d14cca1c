package timers_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tickloop/tickloop/loop/timers/internal/rewrite"
)

var stress = flag.Bool("stress", false, "also run the stress tests that Go's timer tests leave out with -short")

// cannotApply lists the tests of package time that are not run, with the reason.
var cannotApply = map[string]string{
	"TestOverflowPeriodRuntimeTimer": "it makes a runtime timer through an unexported function of package time",
}

// standIns replaces what the tests take from inside the standard library.
const standIns = `package time_test

import (
	"os"
	"runtime"
	"strings"
	"testing"
)

func init() { haveHighResSleep = runtime.GOOS != "windows" }

var testenv testEnvironment

type testEnvironment struct{}

func (testEnvironment) SkipFlaky(t testing.TB, _ int) { t.Skip("flaky") }

var AsynctimerChan setting

type setting struct{}

func (setting) Value() string { return strings.TrimPrefix(os.Getenv("GODEBUG"), "asynctimerchan=") }

func CheckRuntimeTimerPeriodOverflow() { panic("cannot apply") }
`

const interruptStandIn = `//go:build unix

package time_test

import "syscall"

func Interrupt() { syscall.Kill(syscall.Getpid(), syscall.SIGCHLD) }
`

const noInterruptStandIn = "//go:build !unix\n\npackage time_test\n\nfunc Interrupt() {}\n"

// The tests are read from the installed toolchain, and rewritten as a user's package would be.
func TestGosOwnTimerTests(t *testing.T) {
	needGoTool(t)
	t.Parallel()
	root := strings.TrimSpace(run(t, ".", "go", "env", "GOROOT"))
	internals := regexp.MustCompile(`(?m)^(\t"internal/testenv"|//go:linkname .*)$`)
	sources := map[string][]byte{
		"standins_test.go":    []byte(standIns),
		"interrupt_test.go":   []byte(interruptStandIn),
		"nointerrupt_test.go": []byte(noInterruptStandIn),
	}
	var tests []string
	for _, name := range []string{"sleep_test.go", "tick_test.go"} {
		source, err := os.ReadFile(filepath.Join(root, "src", "time", name))
		if os.IsNotExist(err) {
			t.Skipf("this toolchain comes without its tests: %v", err)
		} else if err != nil {
			t.Fatal(err)
		}
		sources[name] = internals.ReplaceAll(source, nil)
		for _, match := range regexp.MustCompile(`(?m)^func (Test\w+)\(`).FindAllSubmatch(source, -1) {
			tests = append(tests, string(match[1]))
		}
	}
	result, err := rewrite.Package(sources, rewrite.Options{})
	changed := result.Changed
	if err != nil || len(changed) != 2 {
		t.Fatalf("%d files were rewritten, with error %v; want 2", len(changed), err)
	}
	maps.Copy(sources, changed)

	dir := newModule(t, sources)
	skip := "^(" + strings.Join(slices.Collect(maps.Keys(cannotApply)), "|") + ")$"
	out := run(t, dir, "go", "test", "-vet=off", "-count=1", "-v", "-parallel=16", "-skip="+skip, fmt.Sprint("-short=", !*stress))
	for _, name := range tests {
		if reason, listed := cannotApply[name]; listed {
			t.Logf("%s is not run: %s", name, reason)
		} else if !strings.Contains(out, "--- PASS: "+name+" ") && (*stress || !strings.Contains(out, "--- SKIP: "+name+" ")) {
			t.Errorf("%s did not pass", name)
		}
	}
	t.Log(strings.Join(regexp.MustCompile(`(?m)^--- .*`).FindAllString(out, -1), "\n"))
}
