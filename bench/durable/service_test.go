//go:build unix

package durable

import (
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestTheExampleShopCompletesEveryOrderAcrossAKill(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	needSQLite(t)
	program := filepath.Join(t.TempDir(), "service")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "./service").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	onBoth(t, func(f *fixture) {
		source, _, _ := strings.Cut(f.Source, "?_pragma")
		start := func() *process {
			return f.spawn(exec.Command(program, "-db", source, "-every", "100ms", "-listen", "127.0.0.1:0"))
		}
		count := func(query string) (n int) {
			must(f.T, f.admin.QueryRow("SELECT count(*) FROM orders "+query).Scan(&n))
			return n
		}
		first := start()
		f.awaitOutput(first, "the payment is pending")
		f.awaitOutput(first, "receipt sent")
		first.kill()
		f.exec("CREATE TABLE before_the_kill AS SELECT id FROM orders")
		const unfinished = "WHERE status <> 'confirmed' AND id IN (SELECT id FROM before_the_kill)"
		if count(unfinished) == 0 {
			f.Fatal("the kill left no order unfinished")
		}

		second := start()
		f.awaitOutput(second, "the dashboard is at")
		address := regexp.MustCompile(`http://\S+`).FindString(second.output.String())
		for _, state := range []string{"waiting", "running", "retrying", "paused", "done", "failing", "stuck"} {
			f.eventually("a job that is "+state, func() bool {
				response, err := http.Get(address + "durable?format=json&state=" + state)
				must(f.T, err)
				defer response.Body.Close()
				body, err := io.ReadAll(response.Body)
				must(f.T, err)
				return strings.Contains(string(body), `"link"`)
			})
		}
		f.awaitOutput(second, "trying the receipt again")
		f.eventually("every order from before the kill is confirmed", func() bool { return count(unfinished) == 0 })
		must(f.T, second.Process.Signal(syscall.SIGINT))
		if err := second.Wait(); err != nil {
			f.Errorf("the second start ended with %v:\n%s", err, second.output)
		}
	})
}
