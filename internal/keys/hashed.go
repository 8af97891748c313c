package keys

import (
	"crypto/sha256"
	"encoding/hex"
)

// InKey returns what stands for id in its key: the id itself, or under Hashed
// its SHA-256 in hex.
func (r IDRule) InKey(id string) string {
	if r != Hashed {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return hex.EncodeToString(sum[:])
}
