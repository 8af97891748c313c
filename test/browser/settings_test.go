package browser

import (
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/recalc/recalc/status"
)

func TestSettingsAreReadAsTheCommandLineReadsThemOrRefused(t *testing.T) {
	s := newScene(t)
	p := s.openQueue()

	for field, refused := range map[string][]string{
		"ttl":         {"0,5", "1d", "1 h", "1.2.3", "0x10"},
		"rate":        {"1,000", "5/fortnight", "0/m", "10k"},
		"concurrency": {"2.5", "1e2"},
	} {
		for _, text := range refused {
			p.enter("#set-"+field, text)
			p.see("#toast .failed", `cannot be "`+text+`"`)
		}
		p.enter("#set-"+field, "")
	}
	p.enter("#set-concurrency", "0")
	p.see("#toast .failed", "use between 1")
	assert.Zero(t, s.overrides())

	p.press(kb.Backspace, "3", kb.Tab, "600")
	p.pressSlash() // in a field it is text, not the shortcut
	p.press("m", kb.Enter)
	p.see("#toast", "Concurrency: 3. Rate limit: 10/s.")
	p.enter("#set-ttl", " 1h ")
	p.enter("#set-batch_delay", "500ms")
	p.enter("#set-max_stale", "3725.25")
	assert.Equal(t, status.Settings{TTL: new(3600.0), MaxStale: new(3725.25), BatchDelay: new(0.5), Concurrency: new(3), Rate: new(10.0)}, s.overrides())
	for typed, shown := range map[string]string{"100/min": "100/m", "1234.5": "1234.5/s", "1/7s": "0.14285714285714285/s"} {
		p.enter("#set-rate", typed)
		p.see("#settings", shown)
	}
	assert.Equal(t, []string{"500ms", "1h2m5.25s", "1h"}, p.texts(".settings .row > :first-child")[:3])

	p.click("#clear")
	p.see("#settings", "None")
	assert.Zero(t, s.overrides())
	assert.True(t, eval[bool](p, `document.activeElement.matches("#settings")`), "the keyboard keeps its place")
}

func TestOverridesThatNoLongerFitAreMarkedAsIgnored(t *testing.T) {
	s := newScene(t)
	p := s.openQueue()
	p.enter("#set-max_stale", "2")
	p.see("#settings .pill", "override")

	next := s.Start("BATCH_DELAY_SECONDS=30")
	p = open(t, next.URL, "queue=categoryStats&token="+next.Token)
	p.see("#ignored", "max_stale is 2s; use more than the batch_delay of 30s")
	assert.Equal(t, []string{"2s ignored"}, p.texts("#settings .pill"))
	p.click("#clear")
	p.awaitGone("#ignored, #settings .pill")
}
