// Package definition reads the file of aggregates. It does no I/O, and its errors
// never show a variable's value.
package definition

import (
	_ "embed"
	"time"

	"github.com/recalc/recalc/internal/jsonpick"
	"github.com/recalc/recalc/internal/keys"
	"github.com/recalc/recalc/internal/pg/spec"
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
	SQL     *spec.Spec // nil without a database

	reduce.Shape
	Keep bool // the old value is served during a recomputation
	// Materialize keeps a value for every listed id.
	Materialize bool
	// Fingerprint changes when anything does that decides a value.
	Fingerprint string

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

// Source is where an aggregate's rows come from.
type Source struct {
	// IsQuery says that the rows come from Definition.SQL, and from no URL.
	IsQuery bool
	Endpoint
	Rate     float64 // calls a second across the fleet; 0 is no limit
	Quota    string  // if set, Rate is shared by every source that names it
	AbsentOn []int   // statuses that prove an id absent
	Match    Pointer // where a row names the id that it must belong to
	NoMatch  bool    // rows need not name it, whatever their members are called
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
	// IsQuery says that the ids come from Definition.SQL, and from no URL.
	IsQuery bool
	Endpoint
	Schedule string  // cron expression; empty for a sweep that runs only on demand
	ID       Pointer // empty when the rows are the ids
	IDSlot   int     // of ID, in the Layout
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
