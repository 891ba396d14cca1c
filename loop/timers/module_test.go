package timers_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func needGoTool(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
}

// newModule writes the files to a new module that depends on this checkout.
func newModule(t *testing.T, files map[string][]byte) (dir string) {
	t.Helper()
	dir = t.TempDir()
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	const library = "github.com/tickloop/tickloop"
	files["go.mod"] = append([]byte(strings.Replace(read(t, root, "go.mod"), library, "example.com/app", 1)),
		fmt.Sprintf("\nrequire %s v0.0.0\nreplace %[1]s => %q\n", library, root)...)
	files["go.sum"] = []byte(read(t, root, "go.sum"))
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o777), os.WriteFile(name, content, 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func try(dir string, args ...string) (string, error) {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	out, err := try(dir, args...)
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return out
}

const usersProgram = `package main

import (
	"fmt"
	"time"

	"example.com/app/pace"
)

func main() {
	var timers []*time.Timer
	done := make(chan bool)
	timers = append(timers, time.AfterFunc(time.Millisecond, func() { close(done) }), time.NewTimer(1))
	<-done
	<-timers[1].C
	<-time.After(1)
	<-time.Tick(1)
	var ticker *time.Ticker = pace.Start()
	fmt.Printf("%T %T", timers[0], ticker)
}
`

const usersPackage = `package pace

import "time"

func Start() *time.Ticker { time.Sleep(1); return time.NewTicker(1) }
`

func TestTheManualsCommandRewritesAModule(t *testing.T) {
	needGoTool(t)
	t.Parallel()
	command := strings.Fields(regexp.MustCompile(`(?m)^go run \S+/usetimers [^#\r\n]*`).FindString(read(t, "../../docs", "moving-from-time.md")))
	if len(command) == 0 {
		t.Fatal("the manual has no such command")
	}
	const broken = "pace/broken_plan9.go"
	dir := newModule(t, map[string][]byte{
		"main.go":      []byte(usersProgram),
		"pace/pace.go": []byte(usersPackage),
		"dep/go.mod":   []byte("module example.com/dep\n"),
		"dep/dep.go":   []byte(usersPackage),
		broken:         []byte("package pace\n\nfunc (\n"),
	})
	run(t, dir, "go", "mod", "edit", "-require=example.com/dep@v0.0.0", "-replace=example.com/dep=./dep")
	refusal := func(want string, args ...string) {
		t.Helper()
		if out, err := try(dir, args...); err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: error %v and output %q, want a refusal with %q", args[3:], err, out, want)
		}
	}
	refusal("broken_plan9.go:3", command...)
	refusal("example.com/dep is not in the current module", append(command[:3:3], "example.com/dep")...)
	if err := os.Remove(filepath.Join(dir, broken)); err != nil {
		t.Fatal(err)
	}
	if out := run(t, dir, append(command[:3:3], "-n", "./...")...); !strings.Contains(out, "main.go") {
		t.Errorf("-n printed %q", out)
	}
	if read(t, dir, "main.go") != usersProgram {
		t.Fatal("a refusal or -n changed a file")
	}

	run(t, dir, command...)
	if got, want := run(t, dir, "go", "run", "."), "*timers.Timer *timers.Ticker"; got != want {
		t.Errorf("the rewritten program printed %q, want %q", got, want)
	}
}
