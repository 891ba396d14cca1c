package rewrite

import (
	"strings"
	"testing"
)

func TestPackage(t *testing.T) {
	expand := strings.NewReplacer("TIMERS", `"`+TimersPath+`"`).Replace
	for name, c := range map[string]struct {
		source, sibling, want string
		options               Options
	}{
		"time is still needed": {
			source: "import (\n\t\"time\"\n)\n\nvar t *time.Timer = time.NewTimer(time.Second) // time.Sleep\n",
			want:   "import (\n\t\"time\"\n\n\tTIMERS\n)\n\nvar t *timers.Timer = timers.NewTimer(time.Second) // time.Sleep\n",
		},
		"time is not": {
			source: "import (\n\t\"os\"\n\t\"time\"\n\t\"unsafe\"\n)\n\nvar f = time.Sleep\n",
			want:   "import (\n\t\"os\"\n\t\"unsafe\"\n\n\tTIMERS\n)\n\nvar f = timers.Sleep\n",
		},
		"only what changes no type": {
			options: Options{KeepTypes: true},
			source:  "import \"time\"\n\nvar a, b, c, d, e = time.Sleep, time.After, time.Tick, time.AfterFunc, (*time.Timer)(time.NewTimer(1))\n",
			want:    "import TIMERS\nimport \"time\"\n\nvar a, b, c, d, e = timers.Sleep, timers.After, timers.Tick, time.AfterFunc, (*time.Timer)(time.NewTimer(1))\n",
		},
		"a lone import": {
			source: "import \"time\"\n\nvar c = time.After(1)\n",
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
		result, err := Package(map[string][]byte{"a.go": []byte(header + expand(c.source)), "b.go": []byte(header + c.sibling)}, c.options)
		changed := result.Changed
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if got := strings.TrimPrefix(string(changed["a.go"]), header); got != expand(c.want) || changed["b.go"] != nil {
			t.Errorf("%s: got\n%s\nwant\n%s", name, got, expand(c.want))
		}
		if again, err := Package(changed, c.options); len(again.Changed) != 0 || err != nil {
			t.Errorf("%s: a second pass changed %d files, with error %v", name, len(again.Changed), err)
		}
	}
}

func rewriteOne(t *testing.T, source string) string {
	t.Helper()
	result, err := Package(map[string][]byte{"a.go": []byte(source)}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return string(result.Changed["a.go"])
}

// savers write a file as different editors do.
var savers = map[string]func(string) string{
	"LF":           func(s string) string { return s },
	"CRLF":         func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
	"BOM":          func(s string) string { return "\uFEFF" + s },
	"BOM and CRLF": func(s string) string { return "\uFEFF" + strings.ReplaceAll(s, "\n", "\r\n") },
}

func TestCommentsExemptLinesHoweverTheFileIsSaved(t *testing.T) {
	const source = `// Package p waits.
package p

import (
	"time"
IMPORT)

/*
Two
lines.
*/
func f() {
	time.Sleep(1) //usetimers:ignore
	MOVED.Sleep(2)
	//usetimers:ignore since nobody minds,
	// as is explained at length.
	time.Sleep(3)
	MOVED.Sleep(4)
	time.Sleep(5) // UseTimers: Ignore
	time.Sleep(6) //nolint:all //usetimers:ignore
	/* usetimers:ignore */ time.Sleep(7)
	MOVED.Sleep(8) // no usetimers:ignore here
	/* usetimers:ignore */
	time.Sleep(9)
	MOVED.Sleep(len("//usetimers:ignore"))
}
`
	before := strings.NewReplacer("IMPORT", "", "MOVED", "time").Replace(source)
	after := strings.NewReplacer("IMPORT", "\n\t\""+TimersPath+"\"\n", "MOVED", "timers").Replace(source)
	for name, save := range savers {
		if got := rewriteOne(t, save(before)); got != save(after) {
			t.Errorf("%s: got\n%q\nwant\n%q", name, got, save(after))
		}
	}
}

func TestACommentExemptsAFile(t *testing.T) {
	const code = "package p\n\nimport \"time\"\n\nvar f = time.Sleep\n"
	for _, source := range []string{
		"//usetimers:ignore-file\n" + code,
		code + "// usetimers: ignore file\n",
		"//usetimers:ignore-file a template\n" + code + "func ({{.}}\n",
	} {
		for name, save := range savers {
			if got := rewriteOne(t, save(source)); got != "" {
				t.Errorf("%s: %q became %q", name, source, got)
			}
		}
	}
}

func TestBadInputIsRefusedWithItsPlace(t *testing.T) {
	for source, want := range map[string]string{
		"package p\n\n//usetimers:skip\n": "a.go:3: unknown comment usetimers:skip",
		"package p\n\nfunc (\n":           "a.go:3",
		"\xff\xfep\x00a\x00":              "a.go:1",
		"":                                "a.go:1",
	} {
		if _, err := Package(map[string][]byte{"a.go": []byte(source)}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error %v, want %q", source, err, want)
		}
	}
}
