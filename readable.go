package recalc

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/recalc/recalc/internal/jsonpick"
)

// hashAbove is the size past which checking an entry costs far more than hashing it.
const hashAbove = 1 << 10

var (
	hashSeed = maphash.MakeSeed()
	// wellFormed holds the hashes of large entries that were lately found to be JSON.
	wellFormed [4096]atomic.Uint64
)

// isJSON is the entries.Readable of entries that are passed on as they are.
func isJSON(_ int, entry []byte) bool {
	if len(entry) <= hashAbove {
		return jsonpick.Valid(entry)
	}
	hash := maphash.Bytes(hashSeed, entry)
	known := &wellFormed[hash%uint64(len(wellFormed))]
	if known.Load() == hash {
		return true
	}
	valid := jsonpick.Valid(entry)
	if valid {
		known.Store(hash)
	}
	return valid
}
