package suite

import (
	"fmt"
	"slices"

	"github.com/tickloop/tickloop/bench/internal/report"
)

// The names of the rows, in the order of the table. A row's ID is its place here, such as 9, or c2
// for a cliff. Builds that are compared with each other go by IDs, so a new row goes at the end.
var (
	targetNames = []string{
		"start-stop", "start-stop-parallel", "embedded", "reset-later", "reset-random", "touch", "memory",
		"burst", "firing", "lateness", "inline", "lateness-busy", "ticker", "cron", "add-jobs", "growth",
		"echo", "beside-computing", "shards", "timers", "local", "expiry", "idle-reset", "job-burst",
		"bulk-io", "session-server", "pacer", "vegeta", "durable", "other-programs", "held-up", "key-table",
		"durable-operations", "dashboard",
	}
	cliffNames = []string{
		"equal-deadlines", "descending", "extended-for-ever", "stop-all", "beside-a-wave", "one-processor",
		"many-goroutines", "backlog", "listing",
	}
)

// All returns every row: the targets, then the cliffs.
func All(s Size) []Row {
	return append(inOrder(targets(s), targetNames, ""), inOrder(cliffs(s), cliffNames, "c")...)
}

func inOrder(rows []Row, names []string, prefix string) []Row {
	for i, row := range rows {
		place := slices.Index(names, row.Name)
		if place < 0 {
			panic(fmt.Sprintf("suite: the row %q is missing from the list of names", row.Name))
		}
		rows[i].ID = fmt.Sprint(prefix, place+1)
	}
	slices.SortFunc(rows, func(a, b Row) int { return report.CompareIDs(a.ID, b.ID) })
	return rows
}
