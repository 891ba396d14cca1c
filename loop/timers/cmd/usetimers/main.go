// Usetimers rewrites packages to use the timers of package timers in place of those of package time.
//
//	go run -mod=readonly github.com/tickloop/tickloop/loop/timers/cmd/usetimers [-n] [-keep-types] [packages]
//
// (-mod=readonly is for vendored modules, and harmless in others.)
//
// It replaces After, AfterFunc, NewTicker, NewTimer, Sleep, Tick, Ticker and Timer in every Go file
// of the packages, including tests and the files of every system and build tag. With -keep-types it
// replaces only After, Sleep and Tick, which change no type. It corrects the imports, formats the
// files that it changed and prints their names. Line ends and a byte order mark stay as they were.
// If any file does not parse or cannot be written, it changes none.
//
// Two comments exempt code. A reason may follow either:
//
//	//usetimers:ignore       its own line; on a line by itself, the next line of code
//	//usetimers:ignore-file  the whole file, even one with syntax errors
//
// On standard error it reports what the compiler will not: type assertions on timers and tickers,
// exported names whose type changed, generated files that changed, and, outside tests, the waits
// that it cannot reach, such as contexts and deadlines. It reads syntax and not types, so it follows
// an alias or a function's result only within one package.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/tickloop/tickloop/loop/timers/internal/rewrite"
)

const usage = `usage: usetimers [-n] [-keep-types] [packages]
Rewrites the packages (default .) from the timers of package time to those of package timers.
The comment //usetimers:ignore exempts a line, and //usetimers:ignore-file a file.`

func main() {
	var options rewrite.Options
	dryRun := flag.Bool("n", false, "report what would change, and change nothing")
	flag.BoolVar(&options.KeepTypes, "keep-types", false, "replace only Sleep, After and Tick, which change no type")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(flag.Args(), options, *dryRun); err != nil {
		fmt.Fprintln(os.Stderr, "usetimers:", err)
		os.Exit(1)
	}
}

func run(patterns []string, options rewrite.Options, dryRun bool) error {
	found, err := findPackages(patterns)
	if err != nil {
		return err
	}
	changed := map[string][]byte{}
	var notes []rewrite.Note
	for _, dir := range found.dirs {
		sources, err := readSources(dir)
		if err != nil {
			return err
		}
		result, err := rewrite.Package(sources, options)
		if err != nil {
			return err
		}
		maps.Copy(changed, result.Changed)
		notes = append(notes, result.Notes...)
	}
	if !dryRun {
		if err := writeAll(changed); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		fmt.Println(name)
	}
	if len(changed) == 0 {
		fmt.Fprintln(os.Stderr, "usetimers: nothing to change")
	}
	printNotes(notes, dryRun)
	printSection("Other modules, left alone. Run usetimers in each that you want rewritten:", found.nested)
	if len(changed) > 0 && !dryRun {
		printSection("Before you build, run:", nextSteps(found.modules))
	}
	return nil
}

// writeAll first makes sure that no file is read-only, since half a rewrite may not compile.
func writeAll(files map[string][]byte) error {
	for name := range files {
		file, err := os.OpenFile(name, os.O_WRONLY, 0)
		if err != nil {
			return fmt.Errorf("no file was changed: %w", err)
		}
		file.Close()
	}
	for name, source := range files {
		if err := os.WriteFile(name, source, 0o666); err != nil {
			return err
		}
	}
	return nil
}
