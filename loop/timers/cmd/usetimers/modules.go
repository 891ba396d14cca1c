package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const libraryPath = "github.com/tickloop/tickloop"

// A module is the current one, or one of the current workspace.
type module struct {
	Path, Dir, GoMod string // as "go list -m" gives them

	requiresLibrary bool
	ignored         []string // the paths in go.mod's ignore directives
}

// moduleOf reports false unless the nearest go.mod above dir is that of one of these modules.
func moduleOf(dir string, modules []module) (module, bool) {
	for !exists(filepath.Join(dir, "go.mod")) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	i := slices.IndexFunc(modules, func(m module) bool { return m.Dir == dir })
	if i < 0 {
		return module{}, false
	}
	return modules[i], true
}

// ignores reports whether an ignore directive names dir: from the module's root if it starts with
// "./", and otherwise at any depth.
func (m module) ignores(dir string) bool {
	return slices.ContainsFunc(m.ignored, func(path string) bool {
		if strings.HasPrefix(path, "./") {
			return dir == filepath.Join(m.Dir, path)
		}
		return strings.HasSuffix(dir, string(filepath.Separator)+filepath.Clean(path))
	})
}

func currentModules() (modules []module, err error) {
	// Without -mod, the go command refuses to run while a vendor directory is out of date.
	listed, err := goCommand("list", "-mod=readonly", "-m", "-json")
	if err != nil {
		return nil, err
	}
	for decoder := json.NewDecoder(bytes.NewReader(listed)); decoder.More(); {
		var m module
		if err := decoder.Decode(&m); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		if m.GoMod == "" {
			return nil, errors.New("there is no go.mod here or above: run this in your module")
		}
		if err := m.readGoMod(); err != nil {
			return nil, err
		}
		modules = append(modules, m)
	}
	return modules, nil
}

func (m *module) readGoMod() error {
	out, err := goCommand("mod", "edit", "-json", m.GoMod)
	if err != nil {
		return err
	}
	var goMod struct{ Require, Ignore []struct{ Path string } }
	if err := json.Unmarshal(out, &goMod); err != nil {
		return fmt.Errorf("go mod edit: %w", err)
	}
	for _, required := range goMod.Require {
		m.requiresLibrary = m.requiresLibrary || required.Path == libraryPath
	}
	for _, ignored := range goMod.Ignore {
		m.ignored = append(m.ignored, ignored.Path)
	}
	return nil
}

func goCommand(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w", args[0], err)
	}
	return out, nil
}
