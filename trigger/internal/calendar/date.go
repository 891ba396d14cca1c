package calendar

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// A reading is what a clock shows, as seconds since it showed 1970-01-01 00:00.
// A date is the number of days since then. Neither has a zone.
const (
	SecondsPerDay = 24 * 60 * 60
	LastYear      = 9999
	LastDate      = 2_932_896     // 31 December of LastYear
	Never         = math.MaxInt64 // as a reading, date or Unix time: there is none
)

// Split returns the date of a reading, and the seconds since its midnight.
func Split(reading int64) (date int64, clock int) {
	date, clock = reading/SecondsPerDay, int(reading%SecondsPerDay)
	if clock < 0 {
		return date - 1, clock + SecondsPerDay
	}
	return date, clock
}

// Midnight returns the start of a date in UTC.
func Midnight(date int64) time.Time { return time.Unix(date*SecondsPerDay, 0).UTC() }

// Weekday returns the day of the week of a date. Sunday is 0.
func Weekday(date int64) int { return int(date%7+7+int64(time.Thursday)) % 7 }

// FirstOfMonth returns the date on which a month begins.
func FirstOfMonth(year, month int) int64 {
	// Years are counted from March, so that a leap day comes last, and from
	// 400 years before year 0, so that the divisions round down.
	y, m := uint32(year+400), uint32(month+9)%12
	if month <= 2 {
		y--
	}
	const daysTo1970 = 146_097 + 719_468
	return int64(y*365+y/4-y/100+y/400+(153*m+2)/5) - daysTo1970
}

var monthLengths = [...]int{1: 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// MonthLength returns the number of days in a month. January is 1.
func MonthLength(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return monthLengths[month]
}

var errClock = errors.New("want hh:mm or hh:mm:ss, from 00:00 to 24:00")

// ParseClock reads hh:mm or hh:mm:ss as a number of seconds.
func ParseClock(text string) (int, error) {
	parts := strings.SplitN(text, ":", 4)
	if len(parts) != 2 && len(parts) != 3 {
		return 0, errClock
	}
	seconds, unit := 0, 3600
	for _, part := range parts {
		n, err := strconv.ParseUint(strings.TrimSpace(part), 10, 8)
		if err != nil || n >= 60 {
			return 0, errClock
		}
		seconds += int(n) * unit
		unit /= 60
	}
	if seconds > SecondsPerDay {
		return 0, errClock
	}
	return seconds, nil
}
