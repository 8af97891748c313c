package sweep

import "time"

// The reasons for a pass, beside those for starting over.
const (
	askedFor    = "a sweep was asked for"
	scheduled   = "the sweep's schedule came round"
	firstPass   = "the values are being materialized"
	routine     = "each value is recomputed once a ttl"
	rosterLost  = "the store lost the list of ids"
	valuesLost  = "the store lost values"
	switchedOff = "materialize was switched off"
)

// pass is the state of an aggregate's passes, which the store keeps as JSON.
type pass struct {
	// Turn numbers the latest pass. An id is owed to it until it has that stamp.
	Turn    int64  `json:"turn"`
	Reason  string `json:"reason"`
	Started int64  `json:"started"`
	// Covers is the time of the latest request that the pass satisfies, and Generation the latest generation.
	Covers     int64 `json:"covers"`
	Generation int64 `json:"generation"`
	// Materialized is set while the roster's entries may have a long life.
	Materialized bool `json:"materialized"`
	// Next is when there is something to do, or 0 for now.
	Next int64 `json:"next"`

	lap
	listings
	checks
}

// lap is how far a pass has got through the roster.
type lap struct {
	// Feeding is set while ids are still to be queued, and Draining until the queue has done them.
	Feeding  bool   `json:"feeding"`
	Draining bool   `json:"draining"`
	Cursor   string `json:"cursor"`
	Fed      int    `json:"fed"`
	// Clean is set if the scan has found no id to queue since it was at the top.
	Clean bool `json:"clean"`
	// Paced is set while ids are queued by the clock, a Slice at a time.
	Paced bool `json:"paced"`
	Slice int  `json:"slice"`
	// From is when the oldest value that the pass is to replace was computed, at the earliest.
	From int64 `json:"from"`
	// Late counts the passes in a row that took longer than the ttl.
	Late int `json:"late"`
}

// listings is what is known of the listings.
type listings struct {
	// Listing numbers the latest one, and Whole the latest that is known to have missed no id.
	Listing int64 `json:"listing"`
	Whole   int64 `json:"whole"`
	// Owed is set until a listing succeeds; the next try is at RetryAt.
	Owed    bool   `json:"owed"`
	RetryAt int64  `json:"retryAt"`
	Tries   int    `json:"tries"`
	Error   string `json:"error"`
	// Empty is set if the latest named no id, although the roster has some.
	Empty bool `json:"empty"`
	// Skipped counts the ids of the latest that form no key, and SkippedWhy tells of the first.
	Skipped    int    `json:"skipped"`
	SkippedWhy string `json:"skippedWhy"`
	// Settling is the cursor of the scan for ids that have come or gone, or "".
	Settling string `json:"settling"`
	// Settled is the roster's size when that scan last ended.
	Settled int `json:"settled"`
}

// checks is what is known of materialized values that go missing.
type checks struct {
	CheckAt int64 `json:"checkAt"`
	// Searched and Tended are when every entry was last looked for, and had its life renewed.
	Searched int64 `json:"searched"`
	Tended   int64 `json:"tended"`
	// Evictions is the cache's count at the last search, and Sample where the next sample starts.
	Evictions int64  `json:"evictions"`
	Sample    string `json:"sample"`
	// Missing is how many entries the last search lacked, and Refilled how many of them it chose to load.
	Missing  int  `json:"missing"`
	Refilled int  `json:"refilled"`
	TooSmall bool `json:"tooSmall"`
	// Refilling is the cursor of the scan that queues those, or "". RefillLeft is how many it has yet to queue.
	Refilling  string `json:"refilling"`
	RefillLeft int    `json:"refillLeft"`
}

// urgent reports whether a pass is under way that goes as fast as the queue drains.
func (p *pass) urgent() bool { return (p.Feeding || p.Draining) && p.Reason != routine }

// begin starts an urgent pass. If one is under way, the new one starts from its
// cursor and wraps around, so that a stream of events cannot keep the last ids waiting.
func (p *pass) begin(reason string, now int64) {
	cursor := top
	if p.Feeding && !p.Paced {
		cursor = p.Cursor
	}
	p.Turn, p.Reason, p.Started = p.Turn+1, reason, now
	p.lap = lap{Feeding: true, Cursor: cursor, From: now, Late: p.Late}
	p.Owed, p.RetryAt, p.Settled = true, 0, 0
}

// beginRoutine starts the pass that follows a finished one under materialize.
func (p *pass) beginRoutine(now int64) {
	from := now
	if p.Reason != routine {
		from = p.Started // that pass took the ids in another order
	}
	p.Turn, p.Reason, p.Started = p.Turn+1, routine, now
	p.lap = lap{Feeding: true, Paced: true, Cursor: top, From: from, Late: p.Late}
}

// due is when a paced pass must have queued every id. The last tenth of the ttl
// is for the listing, the loads, and ids that change places within a slice.
func (p *pass) due(ttl time.Duration) int64 { return p.From + ttl.Milliseconds()*9/10 }
