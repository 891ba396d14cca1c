// Package calendar has the arithmetic of dates.
package calendar
