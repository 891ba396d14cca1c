package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/suite"
)

// fakeRun has every line of the real suite, with the same two values on each.
func fakeRun(ours, peer float64) *report.Results {
	results := &report.Results{Scale: 1, Length: 1}
	for _, row := range suite.All(suite.Size{Scale: 1, Length: 1}) {
		result := report.Row{ID: row.ID, Name: row.Name, Title: row.Title}
		for _, c := range row.Comparisons {
			c.Ours, c.Peer = report.Constant(ours), report.Constant(peer)
			result.Lines = append(result.Lines, c.Evaluate([]report.Round{{}}))
		}
		results.Rows = append(results.Rows, result)
	}
	return results
}

func TestPublishRenewsOnlyWhatIsGenerated(t *testing.T) {
	dir := t.TempDir()
	read := func(path ...string) string {
		text, err := os.ReadFile(filepath.Join(path...))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	if err := os.WriteFile(filepath.Join(dir, "performance.md"), []byte("above\n"+headlinesBegin+headlinesEnd+"below\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	for _, peer := range []float64{700, 900} {
		if err := publish(fakeRun(100, peer), dir); err != nil {
			t.Fatal(err)
		}
	}
	page := read(dir, "performance.md")
	if !strings.HasPrefix(page, "above\n") || !strings.HasSuffix(page, "\nbelow\n") ||
		strings.Count(page, "| 900 ") != len(suite.Headlines) || strings.Contains(page, "| 700 ") {
		t.Errorf("after two runs the page is\n%s", page)
	}
	if table := read(dir, "results.md"); !strings.Contains(table, "## listing\n") {
		t.Errorf("the full table is\n%s", table)
	}

	partial := fakeRun(100, 200)
	partial.Rows = partial.Rows[1:]
	if err := publish(partial, dir); err == nil || !strings.Contains(err.Error(), "row start-stop") || read(dir, "performance.md") != page {
		t.Errorf("a run without its first row gives %v, and must leave the page alone", err)
	}
}
