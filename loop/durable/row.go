package durable

import (
	"encoding/json"
	"fmt"

	"github.com/tickloop/tickloop/trigger"
)

// definition is the columns that Put sets.
type definition struct {
	name, handler    string
	schedule, policy string // the JSON of the trigger and of the rules
	payload          []byte
}

// row is one job as it was read. Changes to state reach the table through a [batch].
type row struct {
	definition
	nextAt, wakeAt int64
	address        string // where the database has the row, for as long as it is locked

	state    state
	stateErr error // why state could not be read
	rules    rules
	rulesErr error
}

func (r *row) decode(storedState []byte) {
	if err := json.Unmarshal(storedState, &r.state); err != nil {
		r.state, r.stateErr = state{}, fmt.Errorf("reading the stored state: %w", err)
	}
	if r.policy == "{}" {
		return
	}
	err := json.Unmarshal([]byte(r.policy), &r.rules)
	if err == nil {
		err = r.rules.check()
	}
	if err != nil {
		r.rules, r.rulesErr = rules{}, fmt.Errorf("reading the stored policy: %w", err)
	}
}

// trigger returns the job's trigger, or an error if any part of the row cannot be read.
func (r *row) trigger(cache triggerCache) (trigger.Trigger, error) {
	if r.stateErr != nil {
		return nil, r.stateErr
	}
	if r.rulesErr != nil {
		return nil, r.rulesErr
	}
	return cache.read(r.schedule)
}
