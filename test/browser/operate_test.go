package browser

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

func TestPauseOverrideAndSweep(t *testing.T) {
	s := newScene(t)
	p := s.openQueue()

	p.click("#pause")
	p.see("#diagnosis", "Paused")
	assert.True(t, s.replica.Queue().Paused)
	p.click("#pause")
	p.see("#pause", "Pause")
	assert.False(t, s.replica.Queue().Paused)

	p.click("#set-concurrency")
	p.press("0", kb.Enter)
	p.see("#toast .failed", "use between 1")
	p.press(kb.Backspace, "3", kb.Tab, "2.5", kb.Enter)
	p.see("#settings", "2.5/s")
	assert.Contains(t, s.replica.Do(http.MethodGet, queuePath+"/settings", nil).String(), `"overrides":{"concurrency":3,"rate":2.5}`)
	p.click("#clear")
	p.see("#settings", "None")

	s.Source.List([]string{"books", "games"})
	p.click("#sweep")
	p.click("#confirm-yes")
	s.AwaitFresh("books", "games")
}

func TestRetryAndDropTouchOnlyWhatWasChosen(t *testing.T) {
	s := newScene(t)
	s.park(4)
	p := s.openQueue()
	p.see(".reason", "422")
	s.Source.Heal()

	p.click(`[aria-label="Select poison-0"]`)
	p.see("#drop", "Drop 1")
	p.click(`.ids a[href$="poison-1"]`)
	p.see("#story", "Out of attempts")
	p.photograph("dead")
	p.click("#drop")
	p.see("#confirm-title", "Drop poison-0?")
	p.click("#confirm-yes")
	p.see("#toast", "Dropped 1 id.")
	p.see("#drop", "Drop all")

	for _, refusal := range []string{kb.Enter, kb.Escape} {
		p.click("#drop")
		p.see("#confirm-title", "every dead id")
		p.press(refusal)
		p.await(`!document.querySelector("dialog[open], [aria-busy]")`)
		require.Equal(t, 3, s.replica.Queue().Dead)
	}

	p.click(`[aria-label="Select poison-1"]`)
	p.click("#retry")
	p.see("#story", "A value computed")
	assert.Equal(t, 2, s.replica.Queue().Dead)

	p.see("#retry", "Retry all")
	p.click("#retry")
	p.click("#confirm-yes")
	p.see(".empty", "No id is dead")
	s.AwaitFresh("poison-2", "poison-3")
	assert.Equal(t, []string{"poison-0"}, s.Stale("poison-0"))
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

	p.pressSlash()
	p.press("..", kb.Enter)
	p.see(".error", "use recalc inspect")
}

func TestPagesReachEveryID(t *testing.T) {
	s := newScene(t)
	s.post("/pause")
	ids := testenv.IDs("shelf", 60)
	s.replica.Accept(ids...)
	p := s.openQueue()

	var listed []string
	for page := 1; ; page++ {
		p.see(".pager", fmt.Sprint("Page ", page))
		listed = append(listed, p.texts(".ids a")...)
		if eval[bool](p, `document.querySelector("#next").disabled`) {
			break
		}
		p.click("#next")
	}
	assert.ElementsMatch(t, ids, listed)
}

// Another program can put any text in the pending set. recalc parks it, with an error that may quote it.
func TestIDsStayText(t *testing.T) {
	const markup = `<img/src=x/onerror=alert(1)>&queue=a#?%2F`
	s := newScene(t)
	require.NoError(t, s.Store.Client.SAdd(t.Context(), testenv.QueueKey, markup, "books ", "\u202ebooks").Err())
	testenv.Await(t, "dead ids", func() bool { return s.replica.Queue().Dead == 3 })
	p := s.openQueue()

	p.see(".ids", markup)
	assert.ElementsMatch(t, []string{markup, `"books "`, `"\u202ebooks"`}, p.texts(".ids a"))
	p.click(`.ids a[href*="onerror"]`)
	p.see("#story", markup)
	p.see("#story .pill", "Dead")
	p.click("#story .danger")
	p.see("#confirm-title", markup)
	assert.Zero(t, eval[int](p, `document.querySelectorAll("main img, dialog img").length`))
	p.click("#confirm-yes")
	p.see("#toast", "Dropped 1 id.")
}
