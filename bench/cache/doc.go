// Package cache benchmarks the cache's reads beside a bare go-redis GET and
// rueidisaside, on a real server. All decode the same JSON with encoding/json.
//
//	go -C bench test ./cache -run '^$' -bench . -count 5
//
// The contenders:
//
//	recalc              cache.Owner
//	go-redis            GET and decode; on a miss, SET with no lease, so an old load can win
//	rueidisaside        with its client-side cache off, so a hit is one round trip
//	rueidisaside-local  as it comes: a hit is answered from the process's memory, with NO round trip
//
// cpu-ns/op is the CPU time of this process and the server together, which a
// busy machine disturbs less than ns/op.
package cache
