// Usetimers rewrites packages to use the timers of package timers in place of those of package time.
//
//	go run github.com/tickloop/tickloop/loop/timers/cmd/usetimers [-n] [packages]
//
// It replaces After, AfterFunc, NewTicker, NewTimer, Sleep, Tick, Ticker and Timer in every Go file
// of the packages, with tests and the files of other platforms, corrects the imports, formats the
// files that it changed and prints their names. If any file does not parse, it changes none.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/tickloop/tickloop/loop/timers/internal/rewrite"
)

func main() {
	dryRun := flag.Bool("n", false, "name the files that would change, and change none")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: usetimers [-n] [packages]\nRewrites the packages (default .) from the timers of package time to those of package timers.")
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(flag.Args(), *dryRun); err != nil {
		fmt.Fprintln(os.Stderr, "usetimers:", err)
		os.Exit(1)
	}
}

func run(patterns []string, dryRun bool) error {
	packages, err := list(patterns)
	if err != nil {
		return err
	}
	changed := map[string][]byte{}
	for _, p := range packages {
		sources := map[string][]byte{}
		for _, name := range slices.Concat(p.GoFiles, p.CgoFiles, p.IgnoredGoFiles, p.TestGoFiles, p.XTestGoFiles) {
			name = filepath.Join(p.Dir, name)
			if sources[name], err = os.ReadFile(name); err != nil {
				return err
			}
		}
		files, err := rewrite.Package(sources)
		if err != nil {
			return err
		}
		maps.Copy(changed, files)
	}
	if len(changed) == 0 {
		fmt.Fprintln(os.Stderr, "usetimers: nothing to change")
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if !dryRun {
			if err := os.WriteFile(name, changed[name], 0o666); err != nil {
				return err
			}
		}
		fmt.Println(name)
	}
	return nil
}

// A listed is a package as "go list -json" describes it.
type listed struct {
	ImportPath, Dir string
	Module          struct {
		Main bool
		Path string
	}
	GoFiles, CgoFiles, IgnoredGoFiles, TestGoFiles, XTestGoFiles []string
}

func list(patterns []string) ([]listed, error) {
	cmd := exec.Command("go", append([]string{"list", "-find", "-json", "--"}, patterns...)...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	var packages []listed
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p listed
		if err := decoder.Decode(&p); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		switch {
		case p.ImportPath == "command-line-arguments":
			return nil, errors.New("name packages, such as ./..., and not files")
		case !p.Module.Main:
			return nil, fmt.Errorf("%s is not in the current module", p.ImportPath)
		case p.Module.Path == "github.com/tickloop/tickloop":
			return nil, fmt.Errorf("%s is part of tickloop: run this in your own module", p.ImportPath)
		}
		packages = append(packages, p)
	}
	return packages, nil
}
