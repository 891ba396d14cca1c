package search

import (
	"slices"
	"time"

	"github.com/tickloop/tickloop/trigger/internal/calendar"
	"github.com/tickloop/tickloop/trigger/internal/schedule"
	"github.com/tickloop/tickloop/trigger/internal/zone"
)

type intersection struct{ combination }

func (x *intersection) Next(after time.Time) time.Time { return nextOrZero(x, after) }

// probe lets each member in turn push the candidate forward.
func (x *intersection) probe(from time.Time, s *search) (time.Time, bool) {
	candidate, agreed := x.members[0].probe(from, s)
	for _, m := range x.members[1:] {
		if candidate.IsZero() || s.stopped() {
			return candidate, false
		}
		t, found := m.probe(candidate, s)
		if !found || !t.Equal(candidate) {
			candidate, agreed = t, false
		}
	}
	return candidate, agreed
}

type union struct{ combination }

func (u *union) Next(after time.Time) time.Time { return nextOrZero(u, after) }

// probe takes the earliest answer, so a member is searched no further than the
// next time of another.
func (u *union) probe(from time.Time, s *search) (first time.Time, certain bool) {
	for _, m := range u.members {
		if s.stopped() {
			return from, false
		}
		t, found := m.probe(from, s)
		if !t.IsZero() && (first.IsZero() || t.Before(first) || t.Equal(first) && !certain) {
			first, certain = t, found
		}
	}
	return first, certain
}

type filter struct {
	*schedule.Filter
	combination
}

func (f *filter) Next(after time.Time) time.Time { return nextOrZero(f, after) }

// probe asks the member once. If the answer is on the wrong side of the window,
// it skips to where the window opens or closes.
func (f *filter) probe(from time.Time, s *search) (time.Time, bool) {
	s.steps--
	t, found := f.members[0].probe(schedule.Later(from, f.Start), s)
	if t.IsZero() || t.After(f.Last()) {
		return time.Time{}, false
	}
	offset, offsetEnds := zone.OffsetAt(f.Zone, t.Unix())
	inside, until := isOpen(&f.Hours, t.Unix()+offset)
	switch {
	case inside == f.KeepInside:
		return t, found
	case until != calendar.Never:
		return time.Unix(min(until-offset, offsetEnds), 0), false
	case offsetEnds != calendar.Never && offsetEnds-t.Unix() <= zone.MaxShift:
		return time.Unix(offsetEnds, 0), false // the clock may go back into the last opening
	}
	return time.Time{}, false
}

// isOpen reports whether a window is open at a reading, and a later reading
// before which that does not change.
func isOpen(h *calendar.OpeningHours, reading int64) (open bool, until int64) {
	// Start at the first date whose opening, if it has one, is not over yet.
	date, _ := calendar.Split(reading - h.Opens - h.Length + calendar.SecondsPerDay)
	if h.Dates != nil {
		i, _ := slices.BinarySearch(h.Dates, date)
		if i == len(h.Dates) {
			return false, calendar.Never
		}
		date = h.Dates[i]
	}
	for !h.Weekdays.Has(calendar.Weekday(date)) {
		date++
	}
	opens := date*calendar.SecondsPerDay + h.Opens
	if reading < opens {
		return false, opens
	}
	return true, opens + h.Length
}
