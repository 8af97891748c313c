package browser

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"

	"github.com/recalc/recalc/internal/testenv"
)

func TestSigningInAndOutBehindAProxyWithAPrefix(t *testing.T) {
	s := newScene(t)
	base := serve(t, http.StripPrefix("/ops/recalc", proxyTo(t, s.replica.URL))) + "/ops/recalc"

	p := open(t, base, "token="+testenv.Token(t, jwt.MapClaims{"exp": 1}))
	p.see("#sign-in-error", "This token expired on")
	p.photograph("sign-in")
	p.press("“x”", kb.Enter)
	p.see("#sign-in-error", "not a token")

	eval[bool](p, `document.execCommand("insertText", false, %q)`, " Bearer "+testenv.Token(t, jwt.MapClaims{"scope": "recalc:read:customerSpend"}))
	p.press(kb.Enter)
	p.see("h1", "customerSpend")
	p.see("#read-only", "recalc:admin")
	assert.Empty(t, p.texts("#view button"))

	p.do(chromedp.Reload())
	p.see("h1", "customerSpend")
	eval[string](p, `location.hash = "queue=" + encodeURIComponent("<b>nosuch")`)
	p.see("#unknown", "There is no queue named <b>nosuch")
	p.click("#sign-out")
	p.do(chromedp.Reload())
	p.see("h1", "Sign in")
}

func TestNamesWhyAQueueIsStuck(t *testing.T) {
	s := newScene(t)
	p := open(t, s.replica.URL, "token="+s.replica.Token)
	p.see("#view", "All are healthy")
	assert.NotContains(t, eval[string](p, "location.href"), "token")

	s.Source.Fail(http.StatusServiceUnavailable)
	s.replica.Accept(testenv.IDs("shelf", 60)...)
	p.see(".summary:first-child", "Source failing")
	p.see("#view", "1 of 2 needs attention")
	p.photograph("overview")

	assert.Equal(t, "⚠ Source failing · "+testenv.Aggregate+" · recalc", p.title())

	p.click(".summary:last-child")
	p.see("#elsewhere", "1 other needs attention")
	assert.Equal(t, "customerSpend · recalc", p.title())
	p.click("#elsewhere")
	p.click(".summary:first-child")
	p.see("#diagnosis", "only probes")
	p.see("#diagnosis code", "503")
	assert.Contains(t, p.title(), "Source failing")
	p.photograph("source-failing")

	s.Source.Heal()
	p.await(`document.querySelector("#diagnosis").hidden && document.querySelector(".plot.freshness .line").getAttribute("d")`)
}

func TestChartsFollowTheQueueAndSayWhenTheyCannot(t *testing.T) {
	s := newScene(t)
	s.post("/pause")
	p := s.openQueue()
	s.replica.Accept(testenv.IDs("shelf", 137)...)
	p.see(".chart.depth .figure", "137")

	p.do(chromedp.Focus(chromedp.CSS(".chart.depth .canvas")))
	testenv.Await(t, "the arrow key to reach the first sample", func() bool {
		p.press(kb.ArrowLeft)
		return p.texts(".chart.depth .figure")[0] == "0"
	})

	s.replica.Kill()
	p.see("#outage", "The figures below are from")
	p.click("#live")
	assert.Equal(t, []string{"Retrying"}, p.texts("#live"))
	assert.NotEmpty(t, p.texts("#outage"))
	p.click("#pause")
	p.see("#toast .failed", "may or may not have been done")
	s.replica.Restart()
	p.see("#live", "Live")
	assert.Empty(t, p.texts("#outage, #toast p"))

	p.click("#live")
	p.see("#outage", "Updates are stopped. The figures below are from")
	p.click("#live")
	p.awaitGone("#outage")
}
