package cache

import "github.com/recalc/recalc/internal/keys"

type (
	// Namespace is one kind of entry, which one service owns. Its keys are
	// Service_Name_id or, with a Version, Service:vN:Name:id.
	Namespace = keys.Namespace
	// IDRule says which spellings of an id may form a key. Ids are checked and
	// never rewritten: two spellings that shared a key could answer for each other.
	IDRule = keys.IDRule
)

const (
	// MixedCase allows up to 128 letters, digits and ". _ - :".
	MixedCase = keys.MixedCase
	// LowerCase allows up to 64 small letters, digits and ". _ -".
	LowerCase = keys.LowerCase
)

// ErrBadID marks an id that cannot be part of a key.
var ErrBadID = keys.ErrBadID
