package browser

import (
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFitsAPhoneInLightAndDark(t *testing.T) {
	const (
		background = `getComputedStyle(document.body).backgroundColor`
		cutOff     = `[...document.querySelectorAll("body *")].filter((e) => e.getBoundingClientRect().right > 320).map((e) => e.outerHTML)`
		// reachable tells whether a tap on the middle of an element would hit it.
		reachable = `{
			const e = document.querySelector(%q), box = e.getBoundingClientRect();
			e.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2))
		}`
	)
	s := newScene(t)
	s.park(30)
	s.post("/pause")
	long := strings.Repeat("w", 64)
	s.replica.Accept(long)
	p := s.openQueue()
	p.do(chromedp.EmulateViewport(320, 568, chromedp.EmulateMobile, chromedp.EmulateTouch))
	eval[string](p, `location.hash += "&id=%s"`, long)
	p.see("#story", "not moving: paused")

	p.click(".ids li:nth-child(13) input")
	for _, selector := range []string{"#diagnosis", "#pause", "#retry", "#drop-all", ".ids li:nth-child(13) a"} {
		assert.True(t, eval[bool](p, reachable, selector), selector)
	}
	p.photographScreen("phone-list")

	colours := map[string]string{}
	for _, scheme := range []string{"light", "dark"} {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		require.NoError(t, err)
		colours[scheme] = eval[string](p, background)
		p.photograph("phone-" + scheme)
	}
	assert.NotEqual(t, colours["light"], colours["dark"])
	assert.Empty(t, eval[[]string](p, cutOff))

	p.click(".crumb")
	p.see("h1", "Queues")
	assert.Empty(t, eval[[]string](p, cutOff))
	p.photograph("phone-overview")

	p.click("#theme")
	p.do(chromedp.Reload())
	p.see("#theme", "light")
	assert.Equal(t, colours["light"], eval[string](p, background), "the choice outranks the system's, and is kept")
}
