package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// browser is shared by the tests, since starting one costs more than any of them.
var browser struct {
	once sync.Once
	ctx  context.Context
	stop context.CancelFunc
	err  error
}

func TestMain(m *testing.M) {
	testenv.Overlap(3) // the tests mostly wait for the page's next poll
	m.Run()
	if browser.stop != nil {
		browser.stop()
	}
}

// chromedp turns the sandbox off only for root, for whom Chromium does not start with it.
func startBrowser() {
	var path string
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, browser.err = exec.LookPath(name); browser.err == nil {
			break
		}
	}
	if browser.err != nil {
		return
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))...)
	browser.ctx, _ = chromedp.NewContext(allocator)
	browser.stop = stop
	browser.err = chromedp.Do(browser.ctx)
}

// tab is the dashboard in a tab of its own. The test fails if the page throws,
// breaks its content security policy, or asks for anything outside its base URL.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func open(t *testing.T, base, fragment string) *tab {
	t.Helper()
	browser.once.Do(startBrowser)
	if browser.stop == nil && os.Getenv("CI") != "true" {
		t.Skip(browser.err)
	}
	require.NoError(t, browser.err)
	ctx, closeTab := chromedp.NewContext(browser.ctx)

	var mu sync.Mutex
	var faults []string
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *runtime.EventExceptionThrown:
			faults = append(faults, e.ExceptionDetails.Exception.Description)
		case *log.EventEntryAdded:
			if e.Entry.Source == "security" {
				faults = append(faults, e.Entry.Text)
			}
		case *network.EventRequestWillBeSent:
			if !strings.HasPrefix(e.Request.URL, base+"/") {
				faults = append(faults, "asked for "+e.Request.URL)
			}
		}
	}))
	t.Cleanup(func() {
		closeTab()
		mu.Lock()
		defer mu.Unlock()
		assert.Empty(t, faults)
	})
	p := &tab{t, ctx}
	p.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(base+"/ui/#"+fragment))
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, testenv.Patience)
	defer cancel()
	require.NoError(p.t, chromedp.Do(ctx, steps...))
}

func eval[T any](p *tab, format string, args ...any) T {
	p.t.Helper()
	result, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...)))
	require.NoError(p.t, err)
	return result
}

// texts returns what a person sees of the elements that match selector.
func (p *tab) texts(selector string) []string {
	return eval[[]string](p, `[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.innerText)`, selector)
}

// see waits until an element that matches selector is shown, with text in it.
func (p *tab) see(selector, text string) {
	p.t.Helper()
	var last []string
	seen := false
	defer func() {
		if !seen {
			p.t.Logf("%s showed %q", selector, last)
		}
	}()
	testenv.Await(p.t, fmt.Sprintf("%q in %s", text, selector), func() bool {
		last = p.texts(selector)
		seen = len(last) > 0 && strings.Contains(strings.Join(last, "\n"), text)
		return seen
	})
}

func (p *tab) await(condition string) {
	p.t.Helper()
	testenv.Await(p.t, condition, func() bool { return eval[bool](p, "Boolean(%s)", condition) })
}

func (p *tab) click(selector string) {
	p.t.Helper()
	p.see(selector, "")
	eval[bool](p, `document.querySelector(%q).scrollIntoView({block: "center"}), true`, selector) // clear of the parts that stick
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// doubleClick sends both clicks to one spot, whatever is there by the time of the second. between waits for the first one's effect.
func (p *tab) doubleClick(selector string, between func()) {
	p.t.Helper()
	p.see(selector, "")
	at := eval[[2]float64](p, `{
		const e = document.querySelector(%q);
		e.scrollIntoView({block: "center"});
		const box = e.getBoundingClientRect();
		[box.x + box.width / 2, box.y + box.height / 2]
	}`, selector)
	p.do(chromedp.MouseClickXY(at[0], at[1]))
	between()
	p.do(chromedp.MouseClickXY(at[0], at[1], chromedp.ClickCount(2)))
	p.settle()
}

// settle waits until no action is under way.
func (p *tab) settle() {
	p.t.Helper()
	p.await(`!document.querySelector("[aria-busy]")`)
}

// awaitGone waits until nothing that matches selector is shown.
func (p *tab) awaitGone(selector string) {
	p.t.Helper()
	testenv.Await(p.t, selector+" to go", func() bool { return len(p.texts(selector)) == 0 })
}

// enter replaces the text of a field, as a paste would, and presses Enter.
func (p *tab) enter(selector, text string) {
	p.t.Helper()
	eval[bool](p, `document.querySelector(%[1]q).focus(), document.querySelector(%[1]q).select(), document.execCommand("insertText", false, %[2]q)`, selector, text)
	p.press(kb.Enter)
	p.settle()
}

func (p *tab) title() string { return eval[string](p, "document.title") }

// press sends keys to whatever has the focus.
func (p *tab) press(keys ...string) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(strings.Join(keys, "")))
}

// pressSlash is a key press that the page can cancel. press types its text regardless.
func (p *tab) pressSlash() {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"})
	require.NoError(p.t, err)
}

// photograph saves the whole page in the directory that RECALC_TEST_SCREENSHOTS names, if any.
func (p *tab) photograph(name string) { p.save(name, chromedp.FullScreenshot(100)) }

// photographScreen saves only what is in view.
func (p *tab) photographScreen(name string) { p.save(name, chromedp.CaptureScreenshot()) }

func (p *tab) save(name string, shot chromedp.Action[[]byte]) {
	p.t.Helper()
	if dir := os.Getenv("RECALC_TEST_SCREENSHOTS"); dir != "" {
		image, err := chromedp.Run(p.ctx, shot)
		require.NoError(p.t, err)
		require.NoError(p.t, os.WriteFile(filepath.Join(dir, name+".png"), image, 0o600))
	}
}
