package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/tickloop/tickloop/bench/internal/suite"
)

type options struct {
	rows           []suite.Row
	size           suite.Size
	rounds         int
	asideRounds    int
	seed           uint64
	list, markdown bool
	json, from     string
	plots, profile string
	publish        string
	// self and against are the paths of this program and of an earlier build of it.
	self, against string
}

// parseFlags writes the usage to help and returns flag.ErrHelp when asked for it.
func parseFlags(args []string, help io.Writer) (*options, error) {
	var (
		o      options
		filter suite.Filter
		fs     = flag.NewFlagSet("bench", flag.ContinueOnError)
	)
	fs.StringVar(&filter.Rows, "rows", "targets", "`list` of rows, by the names or numbers that -list shows, such as burst,pacer or 1-5; or targets, cliffs, all")
	fs.StringVar(&filter.Sides, "sides", "", "`list` of sides to measure, such as epoll,std (default all)")
	fs.StringVar(&filter.Variants, "variants", "", "`list` of variants to measure, such as idle,dense (default all)")
	fs.BoolVar(&o.list, "list", false, "list the selected rows with their [variant/]side names, and measure nothing")
	fs.IntVar(&o.rounds, "rounds", 5, "number of rounds")
	fs.IntVar(&o.asideRounds, "aside-rounds", 1, "how many of the rounds include the slow peers that no target rests on")
	fs.Float64Var(&o.size.Scale, "scale", 1, "`factor` on the numbers of timers, connections and jobs")
	fs.Float64Var(&o.size.Length, "length", 1, "`factor` on the numbers of steps and samples, and on spans of time")
	quick := fs.Bool("quick", false, "only see that it works: defaults of -rows all -rounds 1 -scale 0.02 -length 0.05")
	fs.Uint64Var(&o.seed, "seed", 1, "seed of the deadlines in the first round")
	fs.StringVar(&o.json, "json", "", "save the table and every sample to this `file`; - prints them instead of the table")
	fs.BoolVar(&o.markdown, "markdown", false, "print the table as Markdown")
	fs.StringVar(&o.plots, "plots", "", "draw the plots in this `directory`")
	fs.StringVar(&o.from, "from", "", "measure nothing, and show the runs that -json saved in this `list` of files; a later row replaces an earlier")
	fs.StringVar(&o.publish, "publish", "", "with -from, write the manual's tables and plots into this `directory`, such as ../docs")
	fs.StringVar(&o.against, "against", "", "compare with this `program`, which is bench as built at another commit, in place of the peers")
	fs.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile of the one selected measurement to this `file`")
	fs.SetOutput(io.Discard)
	if err := fs.Parse(args); err != nil {
		if errors.Is(err, flag.ErrHelp) {
			fs.SetOutput(help)
			fs.Usage()
		}
		return nil, err
	}
	if fs.NArg() > 0 {
		return nil, fmt.Errorf("unexpected argument %q", fs.Arg(0))
	}
	given := map[string]bool{}
	fs.Visit(func(f *flag.Flag) { given[f.Name] = true })
	if *quick {
		setDefault(&filter.Rows, "all", given["rows"])
		setDefault(&o.size.Scale, 0.02, given["scale"])
		setDefault(&o.size.Length, 0.05, given["length"])
	}
	if *quick || o.profile != "" {
		setDefault(&o.rounds, 1, given["rounds"])
	}
	var err error
	err = o.checkRanges()
	if err != nil {
		return nil, err
	}
	o.rows, err = suite.Select(o.size, filter)
	if err != nil {
		return nil, err
	}
	if o.profile != "" && (len(o.rows) > 1 || len(o.rows[0].Trials) > 1 || o.rounds > 1) {
		return nil, errors.New("-cpuprofile takes one measurement in one round: narrow -rows, -sides and -variants (see -list)")
	}
	for _, name := range strings.Fields("rows sides variants list rounds aside-rounds scale length quick seed cpuprofile against") {
		if o.from != "" && given[name] {
			return nil, fmt.Errorf("-%s does not apply to a saved run", name)
		}
	}
	if o.publish != "" && o.from == "" {
		return nil, errors.New("-publish needs saved runs: give -from")
	}
	if o.against != "" && o.profile != "" {
		return nil, errors.New("-cpuprofile takes one measurement, and -against makes two")
	}
	o.self, err = os.Executable()
	return &o, err
}

func setDefault[T any](option *T, value T, given bool) {
	if !given {
		*option = value
	}
}

func (o *options) checkRanges() error {
	switch inRange := func(factor float64) bool { return factor > 0 && factor <= 10 }; {
	case o.rounds < 1:
		return fmt.Errorf("-rounds is %d: want 1 or more", o.rounds)
	case o.asideRounds < 0:
		return fmt.Errorf("-aside-rounds is %d: want 0 or more", o.asideRounds)
	case !inRange(o.size.Scale):
		return fmt.Errorf("-scale is %g: want more than 0 and at most 10", o.size.Scale)
	case !inRange(o.size.Length):
		return fmt.Errorf("-length is %g: want more than 0 and at most 10", o.size.Length)
	}
	return nil
}
