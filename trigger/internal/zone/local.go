package zone

import (
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// IsLocal reports whether loc is time.Local, which differs between machines.
// A program that has set time.Local to time.UTC has chosen its zone.
func IsLocal(loc *time.Location) bool { return loc == time.Local && loc != time.UTC }

// changingZones has one zone for each set of daylight-saving rules in use. It
// names the local zone where the system does not: on Windows, or where
// /etc/localtime is a copy, as in many containers.
var changingZones = []string{
	"Europe/Berlin", "Europe/London", "Europe/Athens", "Europe/Chisinau", "Atlantic/Azores",
	"America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "America/Anchorage",
	"America/Adak", "America/Halifax", "America/St_Johns", "America/Miquelon", "America/Nuuk",
	"America/Havana", "America/Santiago", "Pacific/Easter", "Africa/Cairo", "Africa/Casablanca",
	"Asia/Beirut", "Asia/Jerusalem", "Asia/Gaza", "Antarctica/Troll", "Australia/Sydney",
	"Australia/Adelaide", "Australia/Lord_Howe", "Pacific/Norfolk", "Pacific/Auckland", "Pacific/Chatham",
}

// lastNamed is the latest result of NamedLocal. It keeps the zone that was
// asked about, because a program may assign to time.Local.
var lastNamed atomic.Pointer[namedZone]

type namedZone struct{ local, named *time.Location }

// NamedLocal returns a zone that has the offsets of time.Local, and a Name that
// means the same on every machine.
func NamedLocal() (*time.Location, error) {
	local := time.Local
	if last := lastNamed.Load(); last != nil && last.local == local {
		return last.named, nil
	}
	_, offset := time.Now().In(local).Zone()
	names := append(systemNames(local), offsetName(offset))
	for _, name := range append(names, changingZones...) {
		named, err := Load(name)
		if err == nil && SameOffsets(local, named) {
			lastNamed.Store(&namedZone{local, named})
			return named, nil
		}
	}
	return nil, errors.New("the local zone has no name that another machine could load; give the trigger a zone with In, or import time/tzdata")
}

// systemNames returns what $TZ and /etc/localtime call the local zone.
func systemNames(local *time.Location) (names []string) {
	link, _ := os.Readlink("/etc/localtime") // empty if it is no link
	for _, name := range []string{local.String(), link} {
		if _, rest, isPath := strings.Cut(name, "zoneinfo/"); isPath {
			name = rest
		}
		// IANA's names for places have a slash. Etc/UTC is left out, because a
		// container often has its host's zone mounted over that file.
		if strings.Contains(name, "/") && !strings.HasPrefix(name, "Etc/") {
			names = append(names, name)
		}
	}
	return names
}
