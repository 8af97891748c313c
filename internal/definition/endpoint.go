package definition

import (
	"net/http"
	"time"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/reduce"
)

// Endpoint is a URL that answers with rows, on one page or many.
type Endpoint struct {
	URL       Template
	Body      *Body // nil for a GET
	Auth      Auth
	Headers   http.Header
	IDHeaders map[string][]string // the text around each id, by the header's name
	Timeout   time.Duration       // of each request, its body included

	Rows         Pointer
	RowsOptional bool // null or nothing at Rows means that there are none
	Paging       Paging
	Total        Place   // the count to check the rows against
	NoTotal      bool    // nothing in the reply counts its rows, whatever its name
	RowKey       Pointer // what tells the rows apart
	NoRowKey     bool    // nothing does, whatever its name

	Require     []reduce.Condition // what every page must show
	Ignore      []Place            // where nothing is guessed
	ThrottledOn []Reply

	Layout Layout

	uses []idUse
}

// Place is a part of a reply: a JSON Pointer, or a header's canonical name.
type Place string

// IsHeader reports whether p names a header.
func (p Place) IsHeader() bool { return p != "" && p[0] != '/' }

// Reply describes replies by their status, their content or both.
type Reply struct {
	Status int // 0 is any
	Where  []reduce.Condition
}

// Layout is what to find in each of an endpoint's rows.
type Layout struct {
	Picker          jsonpick.Picker
	RowKey, LastRow int   // their slots, or 0
	ID              int   // the slot of /id, by which paged rows are most often told apart, or 0
	Filtered        []int // the slots that are named like the filter on the id, the likeliest first
}

// Picks reports whether the definition reads a member of the rows.
func (l *Layout) Picks(member Pointer) bool {
	for slot := 1; slot < l.Picker.Slots(); slot++ {
		if l.Picker.Pointer(slot) == member {
			return true
		}
	}
	return false
}

// PagingStyle is how the page after this one is asked for.
type PagingStyle int

// The styles.
const (
	PagingUnset  PagingStyle = iota // a Link header is followed, and any other sign of more fails
	PagingNone                      // the reply is all that is wanted
	PagingNext                      // the URL at From, under the one at Base
	PagingCursor                    // sends the value at From, or at LastRow in the last row
	PagingPage                      // sends the page's number, counted from Start
	PagingOffset                    // sends the number of rows received, plus Start
)

// Paging is an endpoint's rule for further pages.
type Paging struct {
	Style PagingStyle
	// One of these takes the cursor or the number: a query parameter, a header, or a member of the body.
	Param, Header string
	Into          Pointer

	From, Base, More Place
	LastRow          Pointer
	Start            int
	EndOn            []int // the statuses of the page after the last
}
