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

// The rules for ids. None but Hashed allows a brace, or "." or ".." alone or between slashes.
const (
	// MixedCase allows up to 128 letters, digits and ". _ - :", starting with a letter or digit.
	MixedCase = keys.MixedCase
	// LowerCase allows up to 64 small letters, digits and ". _ -", starting with a letter or digit.
	LowerCase = keys.LowerCase
	// Text allows up to 256 bytes of printable UTF-8 with no blank at either end.
	Text = keys.Text
	// Token allows up to 256 letters, digits and ". _ - : @ + =", in any position.
	Token = keys.Token
	// Integer allows a whole number with no plus sign or leading zero.
	Integer = keys.Integer
	// UUID allows a UUID in lower case, with its hyphens.
	UUID = keys.UUID
	// Hashed allows any id of up to 4,096 bytes, and puts its SHA-256 in the key,
	// in hex. That keeps personal data out of keys and logs.
	Hashed = keys.Hashed
)

// ErrBadID marks an id that cannot be part of a key.
var ErrBadID = keys.ErrBadID
