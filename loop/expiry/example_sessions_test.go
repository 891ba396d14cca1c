package expiry_test

import (
	"fmt"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/expiry"
)

type session struct{ device string }

// A user has one session, which ends after half an hour with no request. Each session is ended
// exactly once, because it leaves the map exactly once.
func Example_sessionTable() {
	const idle = 30 * time.Minute
	end := func(s *session, why string) { fmt.Println(s.device, "ended:", why) }
	sessions := expiry.New(loop.Default(), func(_ string, s *session) { end(s, "idle") })

	logIn := func(user string, s *session) {
		if old, replaced := sessions.Set(user, s, idle); replaced {
			end(old, "logged in elsewhere")
		}
	}
	// An old connection must not remove the session that has replaced its own.
	disconnect := func(user string, own *session) {
		if _, ok := sessions.DeleteIf(user, func(s *session) bool { return s == own }); ok {
			end(own, "disconnected")
		}
	}

	phone, laptop := &session{"phone"}, &session{"laptop"}
	logIn("ada", phone)
	logIn("ada", laptop)
	disconnect("ada", phone)
	if s, ok := sessions.Refresh("ada", idle); ok { // on each request
		fmt.Println("request from", s.device)
	}
	for _, s := range sessions.Drain() {
		end(s, "server stopping")
	}
	// Output:
	// phone ended: logged in elsewhere
	// request from laptop
	// laptop ended: server stopping
}
