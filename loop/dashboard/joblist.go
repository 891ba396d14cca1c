package dashboard

import (
	"cmp"
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger"
)

// A jobRow is what a list shows of a job of either kind.
type jobRow struct {
	Name    string `json:"name"`
	Link    string `json:"link"` // exact also where JSON cannot hold the name's bytes
	Handler string `json:"handler,omitempty"`
	// State is waiting, running, retrying, paused or done.
	State string `json:"state"`
	// Trouble holds those of stuck, failing and overdue that apply, the worst first.
	Trouble  []string  `json:"trouble,omitempty"`
	Schedule string    `json:"schedule"`
	Next     time.Time `json:"next,omitzero"`
	// Error is why the job is failing, and FailedAt is when it last did.
	Error    string    `json:"error,omitempty"`
	FailedAt time.Time `json:"failed_at,omitzero"`
}

// The kinds of trouble.
const (
	stuck   = "stuck"   // a run goes on after its timeout, or after it was canceled
	failing = "failing" // the latest occurrence failed
	overdue = "overdue" // a run has long been due, and has not started
)

var troubles = []string{stuck, failing, overdue}

func troubleOf(isStuck, isFailing, isOverdue bool) (trouble []string) {
	for i, applies := range []bool{isStuck, isFailing, isOverdue} {
		if applies {
			trouble = append(trouble, troubles[i])
		}
	}
	return trouble
}

// worstFirst orders rows that are in trouble, and drops a job's second row.
func worstFirst(rows []jobRow) []jobRow {
	rows = slices.DeleteFunc(rows, func(r jobRow) bool { return len(r.Trouble) == 0 })
	slices.SortFunc(rows, func(a, b jobRow) int {
		return cmp.Or(slices.Index(troubles, a.Trouble[0])-slices.Index(troubles, b.Trouble[0]), cmp.Compare(a.Link, b.Link))
	})
	return slices.CompactFunc(rows, func(a, b jobRow) bool { return a.Link == b.Link })
}

// jobList is one page of a list of jobs.
type jobList struct {
	Jobs     []jobRow `json:"jobs"`
	NextPage string   `json:"next_page,omitempty"`

	Path      string     `json:"-"` // "jobs" or "durable"
	Filter    listFilter `json:"-"`
	States    []string   `json:"-"` // the filter's choices
	Handlers  []string   `json:"-"`
	FirstPage string     `json:"-"` // empty on the first page
}

type listFilter struct{ Handler, Prefix, State string }

func (l *jobList) heading() heading {
	if l.Path == "durable" {
		return heading{"list.html", "Durable jobs", l.Path}
	}
	return heading{"list.html", "Jobs in memory", l.Path}
}

// Filtered reports whether the list leaves any jobs out.
func (l *jobList) Filtered() bool { return l.Filter != listFilter{} }

// setPaging takes the cursors of this page and the next. Either may be empty.
func (l *jobList) setPaging(cursor, next string) {
	at := func(cursor string) string {
		return link(l.Path, "handler", l.Filter.Handler, "prefix", l.Filter.Prefix, "state", l.Filter.State, "cursor", cursor)
	}
	if cursor != "" {
		l.FirstPage = at("")
	}
	if next != "" {
		l.NextPage = at(next)
	}
}

// jobPage is all that is known of one job.
type jobPage struct {
	jobRow
	Durable  bool        `json:"durable"`
	Paused   bool        `json:"paused"`
	Zone     string      `json:"zone,omitempty"`
	Upcoming []time.Time `json:"upcoming"`
	Run      *currentRun `json:"run,omitempty"`
	History  []attempt   `json:"history"` // newest first

	// The rest is for durable jobs only.
	Unrunnable  string    `json:"unrunnable,omitempty"` // why this replica cannot run the job
	Policies    []string  `json:"policies,omitempty"`
	Skipped     uint64    `json:"skipped,omitempty"`
	Missed      uint64    `json:"missed,omitempty"`
	PayloadSize int       `json:"payload_size,omitempty"`
	Payload     []byte    `json:"payload,omitempty"`
	Rerun       time.Time `json:"-"` // the failed occurrence, if the job is failing
}

func (p *jobPage) heading() heading {
	h := heading{"job.html", cmp.Or(shorten(60, p.Name), "A job with no name"), "jobs"}
	if p.Durable {
		h.Tab = "durable"
	}
	return h
}

// PayloadText is the payload, for a template.
func (p *jobPage) PayloadText() string { return string(p.Payload) }

type currentRun struct {
	Started     time.Time `json:"started"`
	Scheduled   time.Time `json:"scheduled,omitzero"`
	Attempt     int       `json:"attempt,omitempty"`
	Replica     string    `json:"replica,omitempty"`
	PastTimeout bool      `json:"past_timeout"`
	Canceled    bool      `json:"canceled"`
}

// An attempt is a call of a job that has ended.
type attempt struct {
	Result    string    `json:"result"`
	Scheduled time.Time `json:"scheduled"`
	Ended     time.Time `json:"ended,omitzero"` // a job in memory keeps it only for a failure
	Took      span      `json:"took_seconds"`
	Number    int       `json:"attempt,omitempty"`
	Replica   string    `json:"replica,omitempty"`
	Error     string    `json:"error,omitempty"`
	CanRerun  bool      `json:"-"`
}

// setUpcoming lists the job's next few times, and names their zone.
func (p *jobPage) setUpcoming(t trigger.Trigger, now time.Time) {
	const shown = 5
	p.Upcoming = []time.Time{}
	if p.Next.IsZero() {
		return
	}
	p.Upcoming = append(p.Upcoming, p.Next)
	p.Zone = p.Next.Location().String()
	// A trigger of the user's own, which cannot be stored, may block or change when it is asked.
	if _, err := trigger.Marshal(t); err != nil {
		return
	}
	for next := range trigger.Times(t, slices.MaxFunc([]time.Time{p.Next, now}, time.Time.Compare), time.Time{}) {
		p.Upcoming = append(p.Upcoming, next.In(p.Next.Location()))
		if len(p.Upcoming) == shown {
			break
		}
	}
}
