package durable

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

// Outcome is how one attempt ended.
type Outcome struct {
	Result           Result
	Scheduled, Ended time.Time
	Attempt          int
	Error            string        // the first 1,000 bytes, if the run failed
	Replica          string        // where it ran, as "host:pid"
	Duration         time.Duration // of the handler's call; zero if its replica never reported back
}

// Result is the kind of an [Outcome].
type Result string

// The results.
const (
	Succeeded   Result = "succeeded"
	Failed      Result = "failed"      // returned an error, panicked or timed out
	Snoozed     Result = "snoozed"     // returned loop.Snooze, and runs again
	Stopped     Result = "stopped"     // returned loop.ErrStop
	Canceled    Result = "canceled"    // by CancelRun
	Interrupted Result = "interrupted" // was cut off by Shutdown or by closing the loop
	Lost        Result = "lost"        // its lease ended with no result recorded
	Missed      Result = "missed"      // was too late to start
)

// storedOutcome is an element of the column history.
type storedOutcome struct {
	Result    Result        `json:"result"`
	Scheduled time.Time     `json:"scheduled"`
	Ended     time.Time     `json:"ended"`
	Attempt   int           `json:"attempt,omitzero"`
	Error     string        `json:"error,omitzero"`
	Replica   string        `json:"replica,omitzero"`
	Duration  time.Duration `json:"took,omitzero"`
}

// A job's history keeps its latest attempts, and its latest failures however old they are.
const (
	keptAttempts  = 10
	keptFailures  = 10
	maxErrorBytes = 1000
)

// history is a job's outcomes as they are stored: a JSON array, newest first.
type history string

const noHistory history = "[]"

func (h history) outcomes() (outcomes []storedOutcome, err error) {
	if h == noHistory {
		return nil, nil
	}
	if err := json.Unmarshal([]byte(h), &outcomes); err != nil {
		return nil, fmt.Errorf("reading the stored history: %w", err)
	}
	return outcomes, nil
}

// with returns the history after one more outcome. One that cannot be read starts afresh, since
// that is no reason to hold up the job.
func (h history) with(latest Outcome) history {
	older, _ := h.outcomes()
	var kept []storedOutcome
	failures := 0
	for i, o := range append([]storedOutcome{storedOutcome(latest)}, older...) {
		failure := o.Result == Failed || o.Result == Lost
		if failure {
			failures++
		}
		if i < keptAttempts || failure && failures <= keptFailures {
			kept = append(kept, o)
		}
	}
	encoded, err := json.Marshal(kept)
	if err != nil { // a year beyond 9999
		return h
	}
	return history(sqldb.ASCII(encoded))
}

// errorText returns what is kept of an error. It survives one whose Error method panics.
func errorText(err error) string {
	text := fmt.Sprint(err)
	return strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], "\uFFFD")
}
