package durable

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tickloop/tickloop/loop/durable/internal/sqldb"
)

// ErrBadCursor is returned by [Scheduler.Find] and [Scheduler.List] for a cursor that they did not return.
var ErrBadCursor = errors.New("the cursor is not one that an earlier page returned")

// Filter selects jobs. A field that is zero matches all.
type Filter struct {
	Handler string
	Prefix  string // of the name, byte for byte; no character is a wildcard
	State   State
}

var allStates = []State{Waiting, Running, Retrying, Paused, Done}

func (f Filter) check() error {
	if f.State != "" && f.State != Failing && f.State != Stuck && !slices.Contains(allStates, f.State) {
		return fmt.Errorf("the state %.100q: want waiting, running, retrying, paused, done, failing or stuck", f.State)
	}
	return nil
}

// matchesNone reports whether the filter has text that no name can have.
func (f Filter) matchesNone() bool {
	text := f.Handler + " " + f.Prefix
	return !utf8.ValidString(text) || strings.ContainsRune(text, 0)
}

const maxPage = 10_000

// Find returns up to limit jobs that match a filter, at most 10,000, in the order of their names.
// Pass "" as the cursor for the first page, and then the one returned, until that is "". A job
// that matches throughout is returned exactly once, whatever happens to it and to the others.
//
// Every filter uses an index, so a page costs about the same however many jobs are stored.
func (s *Scheduler) Find(ctx context.Context, f Filter, cursor string, limit int) (page []Status, next string, err error) {
	defer explain("Find", &err)
	f.State = State(strings.ToLower(strings.TrimSpace(string(f.State))))
	from, err := checkPage(cursor, limit)
	if err := errors.Join(err, f.check()); err != nil || f.matchesNone() {
		return nil, "", err
	}
	if !strings.HasPrefix(from.name, f.Prefix) {
		if cursor != "" {
			return nil, "", ErrBadCursor
		}
		from.name = f.Prefix
	}
	return s.page(ctx, limit, func(t *tx) ([]*row, error) {
		rows, err := t.filter(f, from.name, limit+1)
		// The names that have the prefix come first.
		return slices.DeleteFunc(rows, func(r *row) bool { return !strings.HasPrefix(r.name, f.Prefix) }), err
	})
}

// filter selects by all but the prefix.
func (t *tx) filter(f Filter, from string, limit int) ([]*row, error) {
	if f.Handler == "" && f.State == "" {
		return t.rows(t.sql.findAll, from, limit)
	}
	handlers, err := t.handlersOf(f)
	if err != nil {
		return nil, err
	}
	switch f.State {
	case Failing:
		return t.rows(t.sql.findFailing, from, limit, handlers)
	case Stuck:
		return t.rows(t.sql.findStuck, from, limit, handlers, micros(t.now()).Int64)
	case "":
		return t.rows(t.sql.findByStatus, from, limit, handlers, jsonList(allStates), false)
	default:
		return t.rows(t.sql.findByStatus, from, limit, handlers, jsonList([]State{f.State}), false)
	}
}

// handlersOf returns the list of handlers that a filter matches.
func (t *tx) handlersOf(f Filter) (string, error) {
	if f.Handler != "" {
		return jsonList([]string{f.Handler}), nil
	}
	handlers, err := sqldb.Column[string](t.Tx, t.sql.handlers)
	return jsonList(handlers), err
}

// List returns up to limit jobs, at most 10,000, in the order of [Status.Next] and then of name.
// So the most overdue come first, and those with no next time last. The cursor is used as with
// [Scheduler.Find], but a job whose next time changes between two pages may be listed again or left
// out. To see every job once, use Find.
func (s *Scheduler) List(ctx context.Context, cursor string, limit int) (page []Status, next string, err error) {
	defer explain("List", &err)
	from, err := checkPage(cursor, limit)
	if err != nil {
		return nil, "", err
	}
	return s.page(ctx, limit, func(t *tx) ([]*row, error) {
		rows, err := t.rows(t.sql.listByNext, from.nextAt, from.name, limit+1)
		if err != nil || len(rows) > limit {
			return rows, err
		}
		handlers, err := t.handlersOf(Filter{})
		if err != nil {
			return nil, err
		}
		fromName := ""
		if from.nextAt == noNextRun {
			fromName = from.name
		}
		rest, err := t.rows(t.sql.findByStatus, fromName, limit+1-len(rows), handlers, jsonList([]State{Running, Paused, Done}), true)
		return append(rows, rest...), err
	})
}

// page returns the statuses of up to limit rows. If selectRows returns one more, the next page starts there.
func (s *Scheduler) page(ctx context.Context, limit int, selectRows func(*tx) ([]*row, error)) (page []Status, next string, err error) {
	err = s.call(ctx, sqldb.Read, func(t *tx) error {
		rows, err := selectRows(t)
		page, next = nil, ""
		if len(rows) > limit {
			rows, next = rows[:limit], encodeCursor(rows[limit])
		}
		for _, r := range rows {
			page = append(page, s.status(t, r))
		}
		return err
	})
	if err != nil {
		return nil, "", err
	}
	return page, next, nil
}

// pageStart is a decoded cursor: the place of the page's first job.
type pageStart struct {
	nextAt int64
	name   string
}

const noNextRun = math.MaxInt64

func encodeCursor(r *row) string {
	nextAt := int64(noNextRun)
	if r.nextAt.Valid {
		nextAt = r.nextAt.Int64
	}
	return base64.RawURLEncoding.EncodeToString(append(binary.AppendVarint(nil, nextAt), r.name...))
}

func checkPage(cursor string, limit int) (pageStart, error) {
	if limit < 1 || limit > maxPage {
		return pageStart{}, fmt.Errorf("a limit of %d: want 1 to %d", limit, maxPage)
	}
	if cursor == "" {
		return pageStart{nextAt: math.MinInt64}, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	nextAt, n := binary.Varint(data)
	if err != nil || n <= 0 || checkName("name", string(data[n:])) != nil {
		return pageStart{}, ErrBadCursor
	}
	return pageStart{nextAt, string(data[n:])}, nil
}
