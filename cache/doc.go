// Package cache is a read-through cache on a shared Redis or Valkey, in which
// an old value never replaces a newer one.
//
// Each [Kind] of entry is declared once, in a [Registry], and has one owning
// service. A service makes one [Cache], and from it:
//
//   - an [Owner] for each of its entities;
//   - a [List] for a collection that is read whole or by category;
//   - a [Composite] for an answer joined from several services' data;
//   - a [Consumer] for each entity of another service that it reads.
//
// [Middleware] and [Transport] carry Cache-Control: no-cache through all four.
// docs/cache.md helps to choose, and says how stale each can be.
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
