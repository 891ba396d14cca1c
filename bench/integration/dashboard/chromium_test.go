package dashboard

import (
	"context"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/tickloop/tickloop/bench/internal/skipnotice"
)

const requireVariable = "TICKLOOP_REQUIRE_BROWSER"

var screenshots = flag.String("screenshots", "", "save a picture of each page in this `directory`")

func findChromium() (string, error) {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("chromium is not on the PATH")
}

func TestMain(m *testing.M) {
	m.Run()
	if _, err := findChromium(); err != nil && os.Getenv(requireVariable) == "" {
		skipnotice.Print("the browser tests of loop/dashboard", err, requireVariable)
	}
}

// A browser has one tab, on a site of its own.
type browser struct {
	*site
	tab context.Context
}

func newBrowser(s *site, scripts bool) *browser {
	program, err := findChromium()
	if err != nil && os.Getenv(requireVariable) == "" {
		s.Skip(err)
	}
	must(s.T, err)
	opts := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium refuses to start its sandbox as root
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	s.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, opts...)
	s.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	s.Cleanup(cancel)
	b := &browser{s, ctx}
	b.do(chromedp.EmulateViewport(1280, 800))
	_, err = chromedp.Call(ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: !scripts})
	must(s.T, err)
	return b
}

type step = chromedp.Action[chromedp.Void]

func (b *browser) do(steps ...step) {
	b.Helper()
	must(b.T, chromedp.Do(b.tab, steps...))
}

// load takes steps that lead to a new page, and checks that page's text.
func (b *browser) load(s step, texts ...string) {
	b.Helper()
	_, err := chromedp.RunResponse(b.tab, s)
	must(b.T, err)
	b.wantIn(b.text(), texts...)
}

func (b *browser) visit(target string, texts ...string) {
	b.Helper()
	b.load(chromedp.Navigate(b.url+target), texts...)
}

func (b *browser) click(selector string, texts ...string) {
	b.Helper()
	b.load(chromedp.Click(chromedp.CSS(selector)), texts...)
}

func evaluate[T any](b *browser, expression string) T {
	b.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[T](expression))
	must(b.T, err)
	return value
}

func (b *browser) text() string { return evaluate[string](b, "document.body.innerText") }

func (b *browser) setColorScheme(scheme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.tab, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	must(b.T, err)
}

func (b *browser) screenshot(name ...string) {
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
	must(b.T, err)
	must(b.T, os.WriteFile(filepath.Join(*screenshots, strings.Join(name, "-")+".png"), picture, 0o666))
}
