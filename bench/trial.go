package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/tickloop/tickloop/bench/internal/suite"
	"github.com/tickloop/tickloop/bench/internal/workload"
)

// trialVariable, in the environment, makes the program take one measurement. It holds a request.
const trialVariable = "TICKLOOP_BENCH_TRIAL"

const (
	trialLimit  = 5 * time.Minute
	maxPatience = 16
)

type request struct {
	Size     suite.Size
	Row, Key string
	Env      workload.Env
}

type reply struct {
	Sample  workload.Sample
	Error   string
	Overrun bool
}

// measure takes one measurement in a fresh process of program. If the machine was too slow
// to arm the timers before they were due, it starts again and allows twice as long.
func measure(ctx context.Context, program string, req request) (workload.Sample, error) {
	for req.Env.Patience = 1; ; req.Env.Patience *= 2 {
		rep, err := spawn(ctx, program, req)
		switch {
		case err != nil:
			return nil, err
		case rep.Overrun && req.Env.Patience < maxPatience:
			fmt.Fprint(os.Stderr, "+")
		case rep.Error != "":
			return nil, errors.New(rep.Error)
		default:
			return rep.Sample, nil
		}
	}
}

func spawn(ctx context.Context, program string, req request) (rep reply, err error) {
	encoded, err := json.Marshal(req)
	if err != nil {
		return rep, err
	}
	ctx, cancel := context.WithTimeout(ctx, trialLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, program)
	cmd.Env = append(os.Environ(), trialVariable+"="+string(encoded))
	cmd.Stderr = os.Stderr
	// The child ends when this pipe does, however this process dies.
	if _, err := cmd.StdinPipe(); err != nil {
		return rep, err
	}
	out, err := cmd.Output()
	if err != nil {
		return rep, errors.Join(ctx.Err(), err)
	}
	err = json.Unmarshal(out, &rep)
	return rep, err
}

// serveTrial is the child's side of [spawn].
func serveTrial(encoded string) error {
	var req request
	if err := json.Unmarshal([]byte(encoded), &req); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(exitInterrupted)
	}()
	for _, row := range suite.All(req.Size) {
		for _, trial := range row.Trials {
			if row.ID != req.Row || trial.Key() != req.Key {
				continue
			}
			sample, err := trial.Run(req.Env)
			rep := reply{Sample: sample}
			if err != nil {
				rep = reply{Error: err.Error(), Overrun: errors.Is(err, workload.ErrOverrun)}
			}
			return json.NewEncoder(os.Stdout).Encode(rep)
		}
	}
	return fmt.Errorf("no measurement %s in row %s", req.Key, req.Row)
}
