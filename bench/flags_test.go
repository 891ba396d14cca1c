package main

import (
	"io"
	"slices"
	"strings"
	"testing"
)

func TestRowSelection(t *testing.T) {
	for list, want := range map[string][]string{
		"3":                          {"3"},
		" 9, 1 - 3 ,C2,":             {"1", "2", "3", "9", "c2"},
		"23,17-19,9":                 {"9", "17", "18", "19", "23"},
		"Pacer, start-stop,stop-all": {"1", "27", "c4"},
		"Cliffs,c1":                  {"c1", "c2", "c3", "c4", "c5", "c6", "c7", "c8", "c9"},
	} {
		o, err := parseFlags([]string{"-rows", list}, io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, row := range o.rows {
			got = append(got, row.ID)
		}
		if !slices.Equal(got, want) {
			t.Errorf("-rows %q selects %v, want %v", list, got, want)
		}
	}
}

func TestQuickYieldsToOtherFlags(t *testing.T) {
	o, err := parseFlags(strings.Fields("-rounds 3 -quick -rows 4"), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if o.rounds != 3 || len(o.rows) != 1 || o.size.Scale >= 1 {
		t.Errorf("%d rounds of %d rows at scale %v", o.rounds, len(o.rows), o.size.Scale)
	}
}

func TestBadFlagsNameTheirCause(t *testing.T) {
	for args, want := range map[string]string{
		"-rows 99":              `no row "99"`,
		"-rows start-stopp":     `no row "start-stopp"`,
		"-rows 5-2":             `no row "5-2"`,
		"-rows ,":               "nothing to measure",
		"-sides hyperloop":      `no side "hyperloop"`,
		"-variants damp":        `no variant "damp"`,
		"-rounds 0":             "-rounds",
		"-scale NaN":            "-scale",
		"-length 11":            "-length",
		"-cpuprofile p -rows 1": "one measurement",
		"-from f -quick":        "-quick",
		"-publish docs":         "-from",
		"-from f -against old":  "-against",
		"-bogus":                "-bogus",
		"stray":                 "stray",
	} {
		_, err := parseFlags(strings.Fields(args), io.Discard)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: error %v, want one line with %q", args, err, want)
		}
	}
}
