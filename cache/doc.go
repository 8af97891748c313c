// Package cache is a read-through cache on a shared Redis or Valkey, in which
// an old value never replaces a newer one.
//
// An entry is plain JSON under a plain key, so a program in any language can
// GET it. While a load is under way a lease lies beside the entry, and the
// load's result is stored only if that lease still stands. So:
//
//   - a load that began before an invalidation is never stored after it;
//   - after Expire, nothing loaded before it outlives the given bound;
//   - a cold entry costs one load across all processes, or one for each
//     process if the load is very slow;
//   - a failed load is never stored;
//   - when the store fails, reads go to the source.
package cache
