package suite

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Filter holds comma-separated lists, in any letter case and spacing.
type Filter struct {
	// Rows takes names, IDs, ranges of IDs such as 1-5, and the words targets, cliffs and all.
	Rows string
	// Sides and Variants leave every trial in when empty. Variants does not affect rows without any.
	Sides, Variants string
}

// Select returns the rows and trials that pass the filter, in their usual order.
func Select(s Size, f Filter) ([]Row, error) {
	rows, err := selectRows(s, items(f.Rows))
	if err != nil {
		return nil, err
	}
	if err := keep(rows, "side", items(f.Sides), func(t Trial) string { return t.Side }); err != nil {
		return nil, err
	}
	if err := keep(rows, "variant", items(f.Variants), func(t Trial) string { return t.Variant }); err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, func(r Row) bool { return len(r.Trials) == 0 })
	if len(rows) == 0 {
		return nil, errors.New("the selection leaves nothing to measure")
	}
	return rows, nil
}

func items(list string) []string {
	list = strings.Join(strings.Fields(strings.ToLower(list)), " ")
	list = strings.NewReplacer(" - ", "-", " -", "-", "- ", "-", ",", " ").Replace(list)
	return strings.Fields(list)
}

func selectRows(s Size, wanted []string) ([]Row, error) {
	all, firstCliff := All(s), len(targets(s))
	index := func(id string) int { return slices.IndexFunc(all, func(r Row) bool { return r.ID == id }) }
	groups := map[string][]Row{"all": all, "targets": all[:firstCliff], "cliffs": all[firstCliff:]}
	for i, r := range all {
		groups[r.Name] = all[i : i+1]
	}
	chosen := map[string]bool{}
	for _, item := range wanted {
		group, ok := groups[item]
		if !ok {
			first, last, isRange := strings.Cut(item, "-")
			if !isRange {
				last = first
			}
			i, j := index(first), index(last)
			if i < 0 || j < i {
				return nil, fmt.Errorf("no row %q: want targets, cliffs, all, or names and numbers from -list -rows all", item)
			}
			group = all[i : j+1]
		}
		for _, r := range group {
			chosen[r.ID] = true
		}
	}
	return slices.DeleteFunc(all, func(r Row) bool { return !chosen[r.ID] }), nil
}

// keep drops the trials whose name is neither empty nor wanted.
func keep(rows []Row, kind string, wanted []string, name func(Trial) string) error {
	if len(wanted) == 0 {
		return nil
	}
	var known []string
	for i, r := range rows {
		for _, t := range r.Trials {
			if n := name(t); n != "" && !slices.Contains(known, n) {
				known = append(known, n)
			}
		}
		rows[i].Trials = slices.DeleteFunc(r.Trials, func(t Trial) bool { return name(t) != "" && !slices.Contains(wanted, name(t)) })
	}
	for _, w := range wanted {
		if !slices.Contains(known, w) {
			return fmt.Errorf("no %s %q in the selection, which has [%s]", kind, w, strings.Join(known, " "))
		}
	}
	return nil
}
