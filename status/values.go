package status

import "encoding/json"

// Values answers a read of many ids. Each id is in one of the two maps.
type Values struct {
	// Values holds null for an id that the source has no value for.
	Values map[string]json.RawMessage `json:"values"`
	Errors map[string]Failure         `json:"errors"`
}

// Verification is how far a comparison of the stored values with the source has
// got. Its lists are sorted, and empty until it is Done.
type Verification struct {
	Done bool `json:"done"`
	// Total is 0 while the ids are being listed.
	Checked int `json:"checked"`
	Total   int `json:"total"`
	// Changing counts the ids that differed only because a change was on its way.
	Changing int `json:"changing"`
	// Wrong has the ids whose stored value is not the source's.
	Wrong []Difference `json:"wrong"`
	// Missing has the listed ids of a materialized aggregate that have no entry.
	Missing []string `json:"missing"`
	// Orphaned has the ids with a stored value that the source, or its listing, no longer has.
	Orphaned []string `json:"orphaned"`
	// Failed has the ids that could not be loaded, and so were not compared.
	Failed []Difference `json:"failed"`
}

// Difference is one id that a verification found fault with.
type Difference struct {
	ID string `json:"id"`
	// Fields names the members that differ, if both values are objects.
	Fields []string `json:"fields,omitempty"`
	// Error is why the id could not be loaded.
	Error string `json:"error,omitempty"`
}
