package timers_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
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

// manualsCommand returns the command in the manual that runs usetimers, without its arguments.
func manualsCommand(t *testing.T) []string {
	command := strings.Fields(regexp.MustCompile(`(?m)^go run .*/usetimers `).FindString(read(t, "../../docs", "moving-from-time.md")))
	if len(command) == 0 {
		t.Fatal("the manual has no such command")
	}
	return slices.Clip(command)
}

func wantInOutput(t *testing.T, out string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(filepath.ToSlash(out), want) {
			t.Errorf("the output lacks %q:\n%s", want, out)
		}
	}
}

func TestTheManualsCommandRewritesAVendoredModule(t *testing.T) {
	needGoTool(t)
	t.Parallel()
	dir := newModule(t, map[string][]byte{
		"main.go":      []byte(usersProgram),
		"pace/pace.go": []byte(usersPackage),
	})
	run(t, dir, "go", "mod", "vendor")
	out := run(t, dir, append(manualsCommand(t), "./...")...)
	wantInOutput(t, out, "main.go\n", "pace/pace.go:5: func Start", "go mod vendor")
	run(t, dir, "go", "mod", "vendor")
	if got, want := run(t, dir, "go", "run", "."), "*timers.Timer *timers.Ticker"; got != want {
		t.Errorf("the rewritten program printed %q, want %q", got, want)
	}
}

func TestWhichFilesUsetimersRewrites(t *testing.T) {
	needGoTool(t)
	t.Parallel()
	rewritten := []string{"pace/pace.go", "pace/pace_plan9.go", "pace/pace_test.go", "service/only_windows.go", "tagged/tagged.go"}
	leftAlone := []string{"dep/dep.go", "pace/_draft.go", "pace/testdata/a.go", "_old/a.go", ".cache/a.go", "web/node_modules/a.go"}
	files := map[string][]byte{"dep/go.mod": []byte("module example.com/dep\n")}
	for _, name := range slices.Concat(rewritten, leftAlone) {
		files[name] = []byte(usersPackage)
	}
	files["tagged/tagged.go"] = []byte("//go:build integration\n\n" + usersPackage)
	const broken = "tagged/broken_plan9.go"
	files[broken] = []byte("package pace\n\nfunc (\n")
	dir := newModule(t, files)
	run(t, dir, "go", "mod", "edit", "-ignore=node_modules")
	usetimers := filepath.Join(t.TempDir(), "usetimers.exe")
	run(t, ".", "go", "build", "-o", usetimers, "./cmd/usetimers")

	for args, want := range map[string]string{
		"./...":           "broken_plan9.go:3",
		"example.com/dep": "example.com/dep is not in the current module",
		"./dep":           "./dep is not in the current module",
		"./pace/pace.go":  "is a file",
		"./missing":       "is not a directory",
		"./web":           "matches no Go files",
		"./pace -n":       "put -n before",
	} {
		out, err := try(dir, append([]string{usetimers}, strings.Fields(args)...)...)
		if err == nil || !strings.Contains(out, want) {
			t.Errorf("%s: error %v and output %q, want a refusal with %q", args, err, out, want)
		}
	}
	if err := os.Remove(filepath.Join(dir, broken)); err != nil {
		t.Fatal(err)
	}
	wantInOutput(t, run(t, dir, usetimers, "-n", "example.com/app/..."), rewritten...)
	if read(t, dir, "pace/pace.go") != usersPackage {
		t.Fatal("a refusal or -n changed a file")
	}

	run(t, dir, usetimers, "-keep-types", "./pace")
	wantInOutput(t, read(t, dir, "pace/pace.go"), "timers.Sleep", "time.NewTicker")
	if read(t, dir, "service/only_windows.go") != usersPackage {
		t.Error("a package that was not named changed")
	}

	wantInOutput(t, run(t, dir, usetimers, "./..."), "Other modules", "\tdep\n")
	for _, name := range rewritten {
		wantInOutput(t, read(t, dir, name), "timers.NewTicker")
	}
	for _, name := range leftAlone {
		if read(t, dir, name) != usersPackage {
			t.Errorf("%s changed", name)
		}
	}
}
