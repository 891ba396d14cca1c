// Package release builds programs with the last release of the library that had schema 1.
package release

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Commit is that release.
const Commit = "4a667ce"

const library = "github.com/tickloop/tickloop"

// ErrUnavailable means that the source is not a Git checkout with its history.
var ErrUnavailable = errors.New("commit " + Commit + " is not in this checkout")

// Build compiles a main package of the bench module, such as ./durable/testdata/replica, with the
// released library. It works in dir, and returns the program's path.
func Build(dir, pkg string) (program string, err error) {
	out, err := output("", "go", "list", "-m", "-f", "{{.Dir}}", library)
	if err != nil {
		return "", err
	}
	root := strings.TrimSpace(string(out))
	bench, released := filepath.Join(root, "bench"), filepath.Join(dir, "released")
	if err := checkOut(root, released); err != nil {
		return "", err
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(bench, name))
		if err != nil {
			return "", err
		}
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			return "", err
		}
	}
	modFile, program := filepath.Join(dir, "go.mod"), filepath.Join(dir, "program")
	if _, err := output(bench, "go", "mod", "edit", "-replace", library+"="+released, modFile); err != nil {
		return "", err
	}
	_, err = output(bench, "go", "build", "-modfile", modFile, "-o", program, pkg)
	return program, err
}

func checkOut(repository, dir string) error {
	archive, err := output(repository, "git", "archive", "--format=zip", "-0", Commit, ":!bench", ":!docs")
	if err != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(dir, files)
}

func output(dir, program string, args ...string) ([]byte, error) {
	cmd, stderr := exec.Command(program, args...), new(bytes.Buffer)
	cmd.Dir, cmd.Stderr = dir, stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w\n%s", cmd, err, stderr)
	}
	return out, nil
}
