package dashboard

import (
	_ "embed"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/tickloop/tickloop/loop/dashboard"
	"github.com/tickloop/tickloop/loop/durable"
)

//go:embed testdata/faults.js
var findFaults string

func TestEveryPageIsReadableOnEveryScreen(t *testing.T) {
	b := newBrowser(newSite(t, dashboard.WithActions(), dashboard.WithPayloads()), true)
	look := func(name, target string, texts ...string) {
		b.visit(target, texts...)
		for screen, width := range map[string]int64{"laptop": 1280, "tablet": 860, "phone": 360} {
			b.do(chromedp.EmulateViewport(width, 800))
			for _, scheme := range []string{"light", "dark"} {
				b.setColorScheme(scheme)
				for _, fault := range evaluate[[]string](b, findFaults) {
					t.Errorf("%s on a %s %s: %s", name, scheme, screen, fault)
				}
				b.screenshot(name, screen, scheme)
			}
		}
	}
	look("overview", "", "2 problems", failingJob, failure)
	look("list", "durable", "Next page")
	look("long-list", "durable?state=retrying", "WWW…")
	look("empty-list", "durable?prefix=nothing", "No job matches")
	look("failing-job", jobPage(failingJob), failure, "<u>"+secret)
	look("stuck-job", jobPage("stuck"), "Running past its timeout")
	look("cron-job", jobPage("nightly"), "at 02:30", "Europe/Berlin")
	look("long-job", jobPage(strings.Repeat("W", 512)), "retrying", "timeouttimeout")
	look("unknown-job", jobPage("nobody"), "No durable job is named “nobody”")
	look("memory-list", "jobs", `caf\xe9/cache`)
	look("memory-job", "job?name=caf%E9%2Fcache", "succeeded")
	must(t, b.db.Close())
	look("database-down", "", "The database cannot be reached")
	must(t, b.loop.Close())
	look("loop-closed", "", "The loop is closed")
}

func TestEveryActionWorksWithScriptsOnAndOff(t *testing.T) {
	for _, scripts := range []bool{true, false} {
		t.Run(fmt.Sprint("scripts=", scripts), func(t *testing.T) {
			b := newBrowser(newSite(t, dashboard.WithActions()), scripts)
			b.visit("")
			if shown := strings.Contains(b.text(), "Refresh by itself"); shown != scripts {
				t.Fatalf("the script ran: %v", shown)
			}
			b.rerunTheFailingJob()
			b.controlJobs()
			b.limitAHandler()
			b.filterAndPage()
		})
	}
}

func (b *browser) rerunTheFailingJob() {
	b.fixed.Store(true)
	b.click(`#trouble a[href*="invoice"]`, failingJob, failure, "History")
	b.click("#rerun", "is queued to run again")
	b.await(failingJob, func(j durable.Status) bool { return j.Finished && j.Last.Result == durable.Succeeded })
	b.load(chromedp.Reload(), "succeeded", "failed")
	b.await(failingJob, func(j durable.Status) bool { return j.Finished })
	if calls := b.invoices.Load(); calls != 2 || strings.Contains(b.text(), "again") {
		b.Errorf("%d calls after a reload of:\n%s", calls, b.text())
	}
}

func (b *browser) controlJobs() {
	b.visit(jobPage("nightly"))
	b.click("#pause", "Paused.", "none while it is paused")
	b.click("#resume", "Resumed.")
	b.click("#run", "One run is queued")
	b.await("nightly", func(j durable.Status) bool { return !j.Paused && j.Last.Result == durable.Succeeded })

	b.visit(jobPage("running"))
	b.click("#run", "Nothing was changed: the job is running")
	b.click("#cancel", "being canceled")
	b.await("running", func(j durable.Status) bool { return j.Last.Result == durable.Canceled })
	b.load(chromedp.Reload(), "canceled")
	b.click("#history button", "is queued to run again")
	b.await("running", func(j durable.Status) bool { return j.Running })

	b.click(`nav a[href$="jobs"]`)
	b.click("tbody a", `caf\xe9/cache`)
	b.click("#pause", "Paused.")
	b.click("#resume", "Resumed.")
	b.click("#run", "One run is queued")
}

func (b *browser) limitAHandler() {
	const field = chromedp.CSS(`form[action="limit?handler=quick"] input`)
	b.visit("")
	b.load(chromedp.SendKeys(field, "0"+kb.Enter), "Handler “quick” is paused")
	b.load(chromedp.SendKeys(field, kb.End+kb.Backspace+"3"+kb.Enter), "limited to 3 runs")
	b.load(chromedp.SendKeys(field, kb.End+kb.Backspace+kb.Enter), "has no limit")
}

// filterAndPage uses the keyboard alone.
func (b *browser) filterAndPage() {
	tabTo := func(selector string) {
		b.Helper()
		for range 50 {
			b.do(chromedp.KeyEvent(kb.Tab))
			if evaluate[bool](b, fmt.Sprintf("document.activeElement.matches(%q)", selector)) {
				return
			}
		}
		b.Fatalf("the Tab key never reaches %s", selector)
	}
	b.visit("durable")
	tabTo("#prefix")
	b.load(chromedp.KeyEvent("100%_"+kb.Enter), "100%_24")
	tabTo("[rel=next]")
	b.load(chromedp.KeyEvent(kb.Enter), "100%_25", "100%_29", "First page")
	address := evaluate[string](b, "location.search")
	if !strings.Contains(address, "prefix=100%25_") || !strings.Contains(address, "cursor=") || strings.Contains(b.text(), "nightly") {
		b.Errorf("the second page is at %s:\n%s", address, b.text())
	}
}

func TestARefreshKeepsTheFocusAndWhatIsTyped(t *testing.T) {
	b := newBrowser(newSite(t), true)
	shows := func(text string) { b.eventually(text, func() bool { return strings.Contains(b.text(), text) }) }
	b.visit("durable?state=paused", "No job matches")
	b.do(chromedp.Focus(chromedp.CSS("button")))
	must(t, b.jobs.Pause(t.Context(), "nightly"))
	shows("nightly")
	if focused := evaluate[string](b, "document.activeElement.textContent"); focused != "Filter" {
		t.Errorf("the focus has moved to %.40q", focused)
	}

	b.do(chromedp.SendKeys(chromedp.CSS("#prefix"), "half a na"), chromedp.Focus(chromedp.CSS("button")))
	shows("Refresh waits while you edit")
	if typed := evaluate[string](b, `document.getElementById("prefix").value`); typed != "half a na" {
		t.Errorf("the field holds %q", typed)
	}
}
