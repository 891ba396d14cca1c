package dashboard_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickloop/tickloop/loop"
	"github.com/tickloop/tickloop/loop/dashboard"
	"github.com/tickloop/tickloop/trigger"
)

func TestAnEmptyLoopSaysSo(t *testing.T) {
	onBothBackends(t, func(s *site) {
		s.get("/").want(http.StatusOK, "All is well", "No timer has fired yet", s.loop.Backend().String())
		s.get("/jobs").want(http.StatusOK, "There are no jobs")
		s.get("/jobs?state=failing").want(http.StatusOK, "No job matches")
		s.get("/job?name=nobody").want(http.StatusNotFound, "No job in memory is named “nobody”")
		s.get("/job?id=7").want(http.StatusNotFound, "has the ID 7")
		s.get("/durable").want(http.StatusNotFound, "WithDurable")
	})
}

func TestAClosedLoopSaysSo(t *testing.T) {
	onBothBackends(t, func(s *site) {
		s.every(time.Hour, succeed, loop.Name("tidy"))
		s.loop.Close()
		s.get("/").want(http.StatusOK, "1 problem", "The loop is closed")
		s.get("/jobs").want(http.StatusServiceUnavailable, "The loop is closed")
		s.get("/job?name=tidy").want(http.StatusServiceUnavailable, "The loop is closed")
		s.get("/metrics").want(http.StatusOK, "\ntickloop_loop_up 0\n")
	})
}

func TestStuckAndFailingJobsComeFirst(t *testing.T) {
	inFakeTime(t, func(s *site) {
		release := make(chan struct{})
		defer close(release)
		var fixed atomic.Bool
		s.every(time.Minute, succeed, loop.Name("a healthy one"))
		s.every(time.Minute, func(context.Context) error {
			if fixed.Load() {
				return nil
			}
			return errors.New("disk full")
		}, loop.Name("backup"))
		s.every(time.Minute, func(context.Context) error { <-release; return nil }, loop.Name("export"), loop.Timeout(time.Second))
		if !s.json("/").Healthy {
			t.Fatal("not healthy before any run")
		}
		pass(90 * time.Second)

		want := []listed{
			{"export", "job?name=export", "running", []string{"stuck"}},
			{"backup", "job?name=backup", "waiting", []string{"failing"}},
		}
		if got := s.json("/"); got.Healthy || !reflect.DeepEqual(got.Trouble, want) {
			t.Fatalf("got %+v, want trouble %+v", got, want)
		}
		s.get("/").want(http.StatusOK, "2 problems", "1 job in memory is stuck", "disk full")
		s.get("/job?name=backup").want(http.StatusOK, "disk full", "30 s ago", "every 1m0s", "in 30 s")
		s.get("/job?name=export").want(http.StatusOK, "Running past its timeout")
		s.get("/metrics").want(http.StatusOK, "\ntickloop_jobs_failing 1\n", "\ntickloop_jobs_stuck 1\n",
			"\ntickloop_jobs{state=\"waiting\"} 2\n", "\ntickloop_job_failures_total 1\n").wantNot("backup")

		fixed.Store(true)
		pass(time.Minute)
		s.get("/").want(http.StatusOK, "1 problem").wantNot("disk full")
	})
}

func holdUpTheLoop(release <-chan struct{}) func() { return func() { <-release } }

func TestTheCallbackThatHoldsTimersUpIsNamed(t *testing.T) {
	onBothBackends(t, func(s *site) {
		release := make(chan struct{})
		defer close(release)
		s.every(50*time.Millisecond, succeed, loop.Name("victim"))
		s.loop.AfterFunc(time.Millisecond, holdUpTheLoop(release), loop.Inline())
		for deadline := time.Now().Add(time.Minute); len(s.json("/").Trouble) == 0; time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				s.Fatal("the stall never showed")
			}
		}
		s.get("/").want(http.StatusOK, "Timers are up to", "holdUpTheLoop", "1 job in memory is overdue")
	})
}

func TestOneLateCallbackAmongManyShowsInThePlot(t *testing.T) {
	inFakeTime(t, func(s *site) {
		for range 1000 {
			s.loop.AfterFunc(time.Second, func() {})
		}
		s.loop.AfterFunc(2*time.Second, func() { time.Sleep(20 * time.Second) }, loop.Inline())
		s.loop.AfterFunc(3*time.Second, func() {})
		pass(time.Minute)
		s.get("/").want(http.StatusOK, "Of 1,002 since", `height="85.00%"><title>up to 1 µs: 1,001<`, `height="2.00%"><title>over 4 s: 1<`)
		s.get("/metrics").want(http.StatusOK, `lateness_seconds_bucket{le="0.000001"} 1001`, `lateness_seconds_bucket{le="4.194304"} 1001`,
			`lateness_seconds_bucket{le="+Inf"} 1002`, "lateness_seconds_sum 19\n", "lateness_seconds_count 1002\n")
	})
}

func TestAScheduleIsGivenInWordsWithItsNextTimesAndZone(t *testing.T) {
	inFakeTime(t, func(s *site) {
		zone := time.FixedZone("UTC+05:30", 330*60)
		if _, err := s.loop.Schedule(trigger.Must(trigger.Cron("30 9 * * mon", trigger.In(zone))), succeed, loop.Name("weekly")); err != nil {
			t.Fatal(err)
		}
		s.get("/job?name=weekly").want(http.StatusOK, "at 09:30 on Monday", "2000-01-03 09:30:00 UTC+05:30", "in 2 days")
		got := s.json("/job?name=weekly")
		if got.Zone != zone.String() || len(got.Upcoming) != 5 || !got.Upcoming[4].Equal(time.Date(2000, 1, 31, 9, 30, 0, 0, zone)) {
			t.Errorf("got %+v", got)
		}
	})
}

type countedTrigger struct{ asked *atomic.Int32 }

func (c countedTrigger) Next(after time.Time) time.Time {
	c.asked.Add(1)
	return after.Add(time.Hour)
}

func TestATriggerOfTheUsersOwnIsNotAsked(t *testing.T) {
	inFakeTime(t, func(s *site) {
		var asked atomic.Int32
		if _, err := s.loop.Schedule(countedTrigger{&asked}, succeed, loop.Name("own")); err != nil {
			t.Fatal(err)
		}
		pass(time.Second)
		before := asked.Load()
		if got := s.json("/job?name=own").Upcoming; len(got) != 1 || asked.Load() != before {
			t.Errorf("the page has the times %v, and asked %d times", got, asked.Load()-before)
		}
	})
}

func TestPagingListsEachMatchingJobOnce(t *testing.T) {
	inFakeTime(t, func(s *site) {
		var named, paused []string
		for i := range 150 {
			name := fmt.Sprintf("mail:%03d", i*7%150)
			job := s.every(time.Hour, succeed, loop.Name(name))
			named = append(named, name)
			if i%3 == 0 {
				_ = job.Pause()
				paused = append(paused, name)
			}
		}
		for range 30 {
			s.every(time.Hour, succeed)
		}
		slices.Sort(named)
		slices.Sort(paused)
		for first, want := range map[string][]string{
			"jobs":                         append(make([]string, 30), named...),
			"jobs?prefix=+mail:+":          named,
			"jobs?state=+PAUSED&prefix=ma": paused,
		} {
			var got []string
			for address := first; address != "" && len(got) <= len(want); {
				page := s.json("/" + address)
				for _, job := range page.Jobs {
					got = append(got, job.Name)
				}
				if len(page.Jobs) == 0 || len(page.Jobs) > 25 {
					t.Fatalf("%s has %d jobs", address, len(page.Jobs))
				}
				address = page.NextPage
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s lists %q, want %q", first, got, want)
			}
		}
	})
}

func TestAnyNameLinksToItsJobAndStaysText(t *testing.T) {
	shownAs := map[string]string{
		"a/b//c": "a/b//c", "..": "..", "../../x": "../../x", " a+b &c=d#e?%2F ": "a+b &c=d#e?%2F",
		`<script>alert("x")</script>`: `<script>alert("x")</script>`, "javascript:alert(1)": "javascript:alert(1)",
		"caf\xe9\x00": `caf\xe9\x00`, "abc\u202efed": `abc\u202efed`, "日本語": "日本語",
		strings.Repeat("long", 5000): strings.Repeat("long", 150) + "…", "": "A job with no name",
	}
	for name, shown := range shownAs {
		inFakeTime(t, func(s *site) {
			opts := []loop.JobOption{loop.RunAtStart()}
			if name != "" {
				opts = append(opts, loop.Name(name))
			}
			s.every(time.Hour, func(context.Context) error { return errors.New("<img src=x>" + strings.Repeat("!", 1<<20)) }, opts...)
			pass(time.Second)
			overview := s.get("/").want(http.StatusOK).wantNot("<script>", "<img", "\xe9", "\u202e")
			i := slices.IndexFunc(overview.links(), func(link string) bool { return strings.HasPrefix(link, "job?") })
			if i < 0 {
				t.Fatalf("no link to job %.40q in:\n%s", name, overview.Body)
			}
			page := overview.follow(overview.links()[i]).want(http.StatusOK, shown, "<img src=x>!!!").wantNot("<script>", "<img", "\xe9", "\u202e")
			if page.Body.Len() > 64<<10 {
				t.Errorf("the page of a long error has %d bytes", page.Body.Len())
			}
		})
	}
}

func TestEveryLinkWorksUnderAPrefix(t *testing.T) {
	inFakeTime(t, func(s *site) {
		s.every(time.Hour, succeed, loop.Name("a/b"))
		for _, start := range []string{"/", "/jobs", "/job?name=a%2Fb", "/no/such/page"} {
			page := s.get(start)
			if len(page.links()) < 6 {
				t.Fatalf("%s has only the links %q", start, page.links())
			}
			for _, link := range page.links() {
				page.follow(link).want(http.StatusOK)
			}
		}
		bare := s.get("?format=json").want(http.StatusSeeOther)
		bare.follow(bare.Header().Get("Location")).want(http.StatusOK, `"healthy": true`)

		s.handler = http.StripPrefix(prefix+"/", dashboard.New(s.loop))
		s.get("/").want(http.StatusOK, "All is well").follow("jobs").want(http.StatusOK, "a/b")
	})
}

func TestABadParameterIsNamed(t *testing.T) {
	inFakeTime(t, func(s *site) {
		for target, parameter := range map[string]string{
			"/jobs?state=sleeping": "state", "/jobs?cursor=x": "cursor", "/jobs?stat=paused": "stat",
			"/jobs?prefix=a&prefix=b": "prefix", "/jobs?state=paused&prefix=%zz": "prefix", "/?format=xml": "format",
			"/job": "name", "/job?id=-1": "id", "/job?id=1&name=a": "id", "/job?name=a&action=pause": "action",
		} {
			s.get(target).want(http.StatusBadRequest, "“"+parameter+"”")
		}
		s.get("/jobs?format=JSON&state=x").want(http.StatusBadRequest, `"error": "The parameter “state”`)
	})
}
