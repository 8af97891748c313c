// Package definition reads the file of aggregates. It does no I/O, and its errors
// never show a variable's value.
package definition

import (
	_ "embed"
	"net/http"
	"time"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/reduce"
	"github.com/recalc/recalc/internal/webhook"
)

// Pointer is a JSON Pointer (RFC 6901).
type Pointer = jsonpick.Pointer

// File is a parsed file of aggregates.
type File struct {
	Service     string
	Versioned   bool          // keys are service:vN:name:id
	AppIDPrefix string        // which Service starts with, if it is set
	Aggregates  []*Definition // in the file's order
}

// Definition is one aggregate. Only Parse makes one. A limit that the file
// leaves out is zero, or nil where zero has a meaning.
type Definition struct {
	Name    string
	Version int         // 0 unless the file is Versioned
	IDs     keys.IDRule // 0 unless the file states it; see IDRule
	Source  Source
	Sweep   *Sweep
	Webhook *webhook.Hook

	reduce.Shape
	Keep bool // the old value is served during a recomputation

	TTL, MaxStale                          time.Duration
	LoadTimeout                            time.Duration // of all pages together
	BatchDelay                             *time.Duration
	MaxQueueSize, Concurrency, MaxAttempts int

	plan *reduce.Plan
}

// NewReducer starts the values of ids, which must differ from each other and
// be no more than the source's BulkSize. It takes rows that were scanned with
// the source's Layout.
func (d *Definition) NewReducer(ids []string) *reduce.Reducer {
	return d.plan.NewReducer(ids)
}

// Endpoint is a URL that answers with rows, on one page or many.
type Endpoint struct {
	URL     Template
	Auth    Auth
	Headers http.Header
	Timeout time.Duration // of each request, its body included
	Rows    Pointer
	Paging  Paging
	Total   Pointer // the count to check the rows against
	NoTotal bool    // nothing in the reply's body counts its rows, whatever its name
	RowKey  Pointer // rows whose key was on an earlier page are dropped
	// RowsOptional reads a reply with null or nothing at Rows as having no rows.
	RowsOptional bool

	Layout Layout
}

// Layout is what to find in each of an endpoint's rows.
type Layout struct {
	Picker          jsonpick.Picker
	RowKey, LastRow int // their slots, or 0
}

// Source is where an aggregate's rows come from.
type Source struct {
	Endpoint
	Rate     float64 // calls a second across the fleet; 0 is no limit
	Quota    string  // if set, Rate is shared by every source that names it
	AbsentOn []int   // statuses that prove an id absent
	Match    Pointer // where a row names the id that it must belong to
	Bulk     *Bulk
	CAFile   string // certificates to trust beside the system's
}

// Bulk asks for many ids in one call.
type Bulk struct {
	Size int
	ID   Pointer // where a row names its id
}

// BulkSize is the most ids that one call takes.
func (s *Source) BulkSize() int {
	if s.Bulk == nil {
		return 1
	}
	return s.Bulk.Size
}

// Sweep lists every id of an aggregate.
type Sweep struct {
	Endpoint
	Schedule string  // cron expression; empty for a sweep that runs only on demand
	ID       Pointer // empty when the rows are the ids
	IDSlot   int     // of ID, in the Layout
}

// PagingStyle is how the page after this one is asked for.
type PagingStyle int

// A Link header is followed under every style.
const (
	PagingUnset  PagingStyle = iota // a reply that shows it is partial fails
	PagingNone                      // the reply is all that is wanted
	PagingNext                      // the URL at From
	PagingCursor                    // Param set to the value at From, or at LastRow in the last row
	PagingPage                      // Param counts pages from Start
	PagingOffset                    // Param counts the rows received
)

// Paging is an endpoint's rule for further pages.
type Paging struct {
	Style               PagingStyle
	Param               string
	From, LastRow, More Pointer
	Start               int
}

// Auth is how calls prove who makes them. At most one field is set.
type Auth struct {
	ServiceJWT *ServiceJWT
	Bearer     string
	Basic      *Basic
	OAuth2     *OAuth2
}

// ServiceJWT describes the tokens minted for a source. With no Secret, Key or
// KeyFile they are signed with the service's own secret.
type ServiceJWT struct {
	Secret           string // for HMAC
	Key, KeyFile     string // an RSA, ECDSA or Ed25519 private key in PEM
	KeyID            string
	Issuer, Audience string
}

// Basic is a user name and password.
type Basic struct{ Username, Password string }

// OAuth2 is a client-credentials grant.
type OAuth2 struct {
	TokenURL, ClientID, ClientSecret string
	Scopes                           []string
	Params                           map[string][]string // such as audience or resource
}

// Schema is the JSON Schema of the file, for editors. Parse checks more.
//
//go:embed schema.json
var Schema string
