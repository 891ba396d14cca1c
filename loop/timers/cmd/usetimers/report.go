package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/tickloop/tickloop/loop/timers/internal/rewrite"
)

var headings = []string{
	rewrite.Assertion: "Type assertions that now expect a type of package timers. If the value comes from another module,\n" +
		"they will fail at run time: exempt them with //usetimers:ignore, or use -keep-types.",
	rewrite.Export:    "Exported names whose type changed. Code that uses them must change too; -keep-types avoids that.",
	rewrite.Generated: "Generated files that changed. Generating them again will undo that.",
	rewrite.Wait:      "Waits inside other packages, which stay as late as those of package time:",
}

// printNotes gives the lines that the files on disk now have.
func printNotes(notes []rewrite.Note, dryRun bool) {
	for topic, heading := range headings {
		var lines []string
		for _, note := range notes {
			if note.Topic != rewrite.Topic(topic) {
				continue
			}
			line := note.NewLine
			if dryRun {
				line = note.Line
			}
			lines = append(lines, fmt.Sprintf("%s:%d: %s", relative(note.File), line, note.Text))
		}
		printSection(heading, lines)
	}
}

func printSection(heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(os.Stderr, "\n%s\n", heading)
	}
	for _, line := range lines {
		fmt.Fprintf(os.Stderr, "\t%s\n", line)
	}
}

// relative shortens a path beneath the working directory.
func relative(path string) string {
	if wd, err := os.Getwd(); err == nil {
		if short, err := filepath.Rel(wd, path); err == nil && filepath.IsLocal(short) {
			return short
		}
	}
	return path
}

// nextSteps returns the commands that the modules need before they can import package timers.
func nextSteps(modules []module) (commands []string) {
	if slices.ContainsFunc(modules, func(m module) bool { return !m.requiresLibrary }) {
		commands = append(commands, "go get "+rewrite.TimersPath)
	}
	if slices.ContainsFunc(modules, func(m module) bool { return exists(filepath.Join(m.Dir, "vendor", "modules.txt")) }) {
		commands = append(commands, "go mod vendor")
	}
	return commands
}
