package rewrite

import (
	"strings"
	"testing"
)

func TestPackage(t *testing.T) {
	expand := strings.NewReplacer("TIMERS", `"`+timersPath+`"`).Replace
	for name, c := range map[string]struct{ source, sibling, want string }{
		"time is still needed": {
			source: "import (\n\t\"time\"\n)\n\nvar t *time.Timer = time.NewTimer(time.Second) // time.Sleep\n",
			want:   "import (\n\t\"time\"\n\n\tTIMERS\n)\n\nvar t *timers.Timer = timers.NewTimer(time.Second) // time.Sleep\n",
		},
		"time is not": {
			source: "import (\n\t\"os\"\n\t\"time\"\n\t\"unsafe\"\n)\n\nvar f = time.Sleep\n",
			want:   "import (\n\t\"os\"\n\t\"unsafe\"\n\n\tTIMERS\n)\n\nvar f = timers.Sleep\n",
		},
		"a lone import, and CRLF": {
			source: "import \"time\"\r\n\r\nvar c = time.After(1)\r\n",
			want:   "import TIMERS\n\nvar c = timers.After(1)\n",
		},
		"imports on one line": {
			source: "import (\"time\"; \"os\")\n\nvar c = time.Tick(1)\n",
			want:   "import (\n\tTIMERS\n\t\"os\"\n)\n\nvar c = timers.Tick(1)\n",
		},
		"time under another name": {
			source: "import clock \"time\"\n\nvar t = clock.NewTicker(clock.Hour)\n",
			want:   "import TIMERS\nimport clock \"time\"\n\nvar t = timers.NewTicker(clock.Hour)\n",
		},
		"a dot import": {
			source: "import . \"time\"\n\ntype T struct{ *Ticker }\n\nvar t = T{Ticker: NewTicker(1)}\n",
			want:   "import TIMERS\n\ntype T struct{ *timers.Ticker }\n\nvar t = T{Ticker: timers.NewTicker(1)}\n",
		},
		"a variable named time": {
			source: "import \"time\"\n\nfunc f(time time.Time) bool { return time.After(time) }\n",
		},
		"another package named time": {
			source: "import \"example.com/time\"\n\nvar c = time.After(1)\n",
		},
		"a variable named timers": {
			source: "import \"time\"\n\nfunc f(timers []int) { time.Sleep(1) }\n",
			want:   "import looptimers TIMERS\n\nfunc f(timers []int) { looptimers.Sleep(1) }\n",
		},
		"the name is declared in another file": {
			source:  "import \"time\"\n\nvar f = time.AfterFunc\n",
			sibling: "var timers, looptimers int\n",
			want:    "import looptimers2 TIMERS\n\nvar f = looptimers2.AfterFunc\n",
		},
		"timers is imported already": {
			source: "import (\n\tTIMERS\n\t\"time\"\n)\n\nvar f, g = time.Sleep, timers.Sleep\n",
			want:   "import (\n\tTIMERS\n)\n\nvar f, g = timers.Sleep, timers.Sleep\n",
		},
	} {
		const header = "package p\n\n"
		changed, err := Package(map[string][]byte{"a.go": []byte(header + expand(c.source)), "b.go": []byte(header + c.sibling)})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if got := strings.TrimPrefix(string(changed["a.go"]), header); got != expand(c.want) || changed["b.go"] != nil {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, expand(c.want))
		}
		if again, err := Package(changed); len(again) != 0 || err != nil {
			t.Errorf("%s: a second pass changed %d files, with error %v", name, len(again), err)
		}
	}
}
