package browser

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

func TestPauseResumeAndSweep(t *testing.T) {
	s := newScene(t)
	p := s.openQueue()
	running := s.Source.Hold("slow")
	s.replica.Accept("slow")
	running.Await()

	p.doubleClick("#pause", func() { p.see("#pause", "Resume") })
	assert.True(t, s.replica.Queue().Paused, "the second click resumed")
	p.see("#diagnosis", "The 1 id already running will finish")
	running.Release()
	s.AwaitFresh("slow")
	p.see("#diagnosis", "No id is taken")
	p.click("#pause")
	p.see("#pause", "Pause")
	assert.False(t, s.replica.Queue().Paused)

	s.Source.List([]string{"books", "games"})
	p.click("#sweep")
	p.click("#confirm-yes")
	s.AwaitFresh("books", "games")

	p.click(".crumb")
	p.click(`.summary[href$="customerSpend"]`)
	p.see("#pause", "Pause")
	assert.Empty(t, p.texts("#sweep, #toast p"), "it has no sweep, and the toast was the other queue's")
}

func TestRetryAndDropTouchOnlyWhatWasChosen(t *testing.T) {
	s := newScene(t)
	s.park(30)
	p := s.openQueue()
	p.see(".reason", "422")
	s.Source.Heal()
	dead := func() int { return s.replica.Queue().Dead }
	tick := func() string {
		p.click(".ids input")
		return p.texts(".ids a")[0]
	}

	first := tick()
	p.click("#next")
	p.see(".pager", "Page 2")
	assert.Equal(t, []string{"Retry 1", "Drop 1", "Retry all 30", "Drop all 30"}, p.texts("#retry, #drop, #retry-all, #drop-all"))
	second := tick()
	p.click("#drop")
	p.see("#confirm-title", "Drop 2 ids?")
	p.click("#confirm-yes")
	p.see("#toast", "Dropped 2 ids.")
	p.see("#drop-all", "Drop all 28")
	assert.True(t, eval[bool](p, `document.querySelector("#drop").disabled`))
	assert.True(t, eval[bool](p, `document.activeElement.matches(".listing")`), "the keyboard keeps its place")

	for _, refusal := range []string{kb.Enter, kb.Escape} {
		p.click("#drop-all")
		p.see("#confirm-title", "every dead id, 28 in all")
		p.press(refusal)
		p.await(`!document.querySelector("dialog[open], [aria-busy]")`)
		require.Equal(t, 28, dead())
	}

	p.click("#previous")
	p.see(".pager", "Page 1")
	third := tick()
	p.click(".ids a")
	p.see("#story", "Out of attempts")
	p.photograph("dead")
	p.doubleClick("#retry", func() { p.see("#retry-all", "Retry all 27") })
	assert.Empty(t, p.texts("dialog"))
	p.see("#story", "A value computed")
	assert.Equal(t, 27, dead())
	s.AwaitFresh(third)

	p.click("#retry-all")
	p.click("#confirm-yes")
	p.see(".empty", "No id is dead")
	s.replica.AwaitIdle()
	assert.ElementsMatch(t, []string{first, second}, s.Stale(testenv.IDs("poison", 30)...))
}

func TestLookupByKeyboard(t *testing.T) {
	s := newScene(t)
	p := s.openQueue()

	p.pressSlash()
	p.press("books", kb.Enter)
	p.see("#story", "the next read loads it")
	p.press(kb.Tab, kb.Tab, kb.Enter) // Recompute
	p.see("#story", "A value computed")
	p.press(kb.Tab, kb.Enter) // Read value
	p.see("#value", `"totalStock":1`)
	assert.Equal(t, 1, s.Source.Count("books"), "the read came from the cache")

	s.Source.Change("books")
	p.click("#recompute")
	p.see("#value", `"totalStock":2`)

	p.pressSlash()
	p.press("..", kb.Enter)
	p.see("section .error", "use recalc inspect")
}

func TestIDsStayText(t *testing.T) {
	const markup = `<img/src=x/onerror=alert(1)>&queue=a#?%2F`
	s := newScene(t)
	// Another program can put any text in the pending set. recalc makes it dead, with an error that may quote it.
	require.NoError(t, s.Store.Client.SAdd(t.Context(), testenv.QueueKey, "{"+markup, "books ", "\u202ebooks", "{e\u0301").Err())
	testenv.Await(t, "dead ids", func() bool { return s.replica.Queue().Dead == 4 })
	s.post("/pause")
	ids := []string{"ada+1@example.com", "gid://shop/Customer/7", "auth0|64b1", "Home & Garden", "Tromsø", "-100", markup}
	reply := s.replica.Do(http.MethodPost, "/v1/aggregates/"+testenv.Aggregate+"/recalculations", map[string][]string{"ids": ids})
	require.Equal(t, http.StatusAccepted, reply.Status, reply)
	p := s.openQueue()

	p.see(".ids", markup)
	assert.ElementsMatch(t, []string{"{" + markup, `"books "`, `"\u202ebooks"`, `"{e\u0301"`}, p.texts(".ids a"))
	p.click(`.ids a[href*="onerror"]`)
	p.see("#story .pill", "Dead")
	p.click("#story .danger")
	p.see("#confirm-title", markup)
	assert.Zero(t, eval[int](p, `document.querySelectorAll("main img, dialog img").length`))
	p.click("#confirm-yes")
	p.see("#toast", "Dropped 1 id.")

	p.click(".tabs .pending")
	p.see(".ids", "Tromsø")
	listed := p.texts(".ids a")
	require.ElementsMatch(t, ids, listed)
	for _, id := range listed {
		link := eval[string](p, `[...document.querySelectorAll(".ids a")].find((a) => a.innerText === %q).getAttribute("href")`, id)
		p.click(fmt.Sprintf(".ids a[href=%q]", link))
		p.see("#story .details", testenv.EntryKey(id))
		p.see("#story .pill", "Pending")
		p.click("#read")
		p.see("#value", `"totalStock":1`)
		assert.Equal(t, 1, s.Source.Count(id), id)
	}
	p.do(chromedp.Reload())
	p.see("#story .id", listed[len(listed)-1])
	p.enter("#lookup", "Home & Garden")
	p.see("#story .details", testenv.EntryKey("Home & Garden"))
	assert.Zero(t, eval[int](p, `document.querySelectorAll("main img").length`))
}
