package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/tickloop/tickloop/bench/internal/report"
	"github.com/tickloop/tickloop/bench/internal/suite"
)

const stdout = "-"

func list(rows []suite.Row) {
	for _, row := range rows {
		fmt.Printf("%-3s %s: %s\n   ", row.ID, row.Name, row.Title)
		for _, trial := range row.Trials {
			if !trial.Before {
				fmt.Print(" ", trial.Key())
			}
		}
		fmt.Println()
	}
}

// prepareOutput finds a bad path before the run, not minutes into it.
func (o *options) prepareOutput() error {
	if o.plots != "" {
		if err := os.MkdirAll(o.plots, 0o777); err != nil {
			return err
		}
	}
	for _, path := range []string{o.json, o.profile} {
		if path == "" || path == stdout {
			continue
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		file.Close()
	}
	return nil
}

func (o *options) output(results *report.Results) error {
	switch {
	case o.json == stdout:
	case o.markdown:
		fmt.Print(results.Markdown())
	default:
		fmt.Print(results.Text())
	}
	return errors.Join(o.save(results), draw(results, o.plots), publish(results, o.publish))
}

func (o *options) save(results *report.Results) error {
	if o.json == "" {
		return nil
	}
	data, err := json.MarshalIndent(results, "", "\t")
	if err != nil {
		return err
	}
	data = append(data, '\n')
	if o.json == stdout {
		_, err := os.Stdout.Write(data)
		return err
	}
	return os.WriteFile(o.json, data, 0o666)
}

// loadAll merges the runs in a comma-separated list of files.
func loadAll(paths string) (*report.Results, error) {
	var all *report.Results
	for path := range strings.SplitSeq(paths, ",") {
		results, err := load(strings.TrimSpace(path))
		if err != nil {
			return nil, err
		}
		if all == nil {
			all = results
		} else if err := all.Merge(results); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return all, nil
}

func load(path string) (*report.Results, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var results report.Results
	if err := json.Unmarshal(data, &results); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(results.Rows) == 0 {
		return nil, fmt.Errorf("%s holds no benchmark rows", path)
	}
	return &results, nil
}

func draw(results *report.Results, dir string) error {
	if dir == "" {
		return nil
	}
	for _, figure := range suite.Figures() {
		err := figure.Draw(results, filepath.Join(dir, figure.File))
		if errors.Is(err, report.ErrNoData) {
			fmt.Fprintf(os.Stderr, "bench: %s is not drawn: %v\n", figure.File, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}
