package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/tickloop/tickloop/bench/internal/suite"
)

// againstBuild turns rows into comparisons with program, an earlier build of this one.
// It leaves out the measurements that program does not have.
func againstBuild(program string, rows []suite.Row) ([]suite.Row, error) {
	listing, err := exec.Command(program, "-list", "-rows", "all").Output()
	if err != nil {
		return nil, fmt.Errorf("-against: %w", err)
	}
	keys := parseList(string(listing))
	for i := range rows {
		rows[i].CompareWithBefore(keys[rows[i].ID])
	}
	rows = slices.DeleteFunc(rows, func(r suite.Row) bool { return len(r.Trials) == 0 })
	if len(rows) == 0 {
		return nil, fmt.Errorf("-against: %s has none of the selected measurements", program)
	}
	return rows, nil
}

// parseList reads the output of [list], and returns the trials' keys by row.
func parseList(listing string) map[string][]string {
	keys := map[string][]string{}
	lines := strings.Split(listing, "\n")
	for i := 0; i+1 < len(lines); i += 2 {
		id, _, _ := strings.Cut(lines[i], " ")
		keys[id] = strings.Fields(lines[i+1])
	}
	return keys
}
