package workload

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const libraryModule = "github.com/tickloop/tickloop"

// copyModule copies a public module into dir, and makes it require this checkout of the library.
// Both sides of a comparison do that, so that they are built with the same version of every module.
func copyModule(dir, module string) error {
	library, err := moduleDir("", "list", "-m", "-json", libraryModule)
	if err != nil {
		return fmt.Errorf("this benchmark must be run from within the checkout: %w", err)
	}
	source, err := moduleDir(dir, "mod", "download", "-json", module)
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, os.DirFS(source)); err != nil {
		return err
	}
	_, err = goCommand(dir, "mod", "edit", "-require="+libraryModule+"@v0.0.0", "-replace="+libraryModule+"="+library)
	return err
}

// useTimers moves the packages that match pattern to package timers, and checks that it changed the
// file that matters.
func useTimers(dir, pattern, file string) error {
	if _, err := goCommand(dir, "run", "-mod=mod", libraryModule+"/loop/timers/cmd/usetimers", pattern); err != nil {
		return err
	}
	source, err := os.ReadFile(filepath.Join(dir, file))
	if err == nil && !bytes.Contains(source, []byte(libraryModule+"/loop/timers")) {
		return fmt.Errorf("usetimers left %s as it was", file)
	}
	return err
}

// buildProgram builds a main package of the module in dir, and returns the program's path.
func buildProgram(dir, pkg string) (string, error) {
	program := filepath.Join(dir, "program.exe")
	_, err := goCommand(dir, "build", "-mod=mod", "-buildvcs=false", "-ldflags=-s -w", "-o", program, pkg)
	return program, err
}

// moduleDir runs a go command that describes a module, and returns the module's directory.
func moduleDir(dir string, args ...string) (string, error) {
	out, err := goCommand(dir, args...)
	if err != nil {
		return "", err
	}
	var module struct{ Dir string }
	err = json.Unmarshal(out, &module)
	return module.Dir, err
}

func goCommand(dir string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w: %s%s", strings.Join(args, " "), err, &stderr, out)
	}
	return out, nil
}
