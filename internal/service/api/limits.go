package api

import (
	"bytes"
	"sync/atomic"
	"time"

	"github.com/recalc/recalc/status"
)

// What one request may be.
const (
	maxHeaderBytes = 16 << 10
	maxHeaderLines = 200
	smallRead      = 1 << 10
	maxBodyBytes   = 1 << 20
	maxBodyDepth   = 64
)

var errHeadTooLarge = refusef(status.BadRequest, "the URL and headers are over %d KiB or %d lines", maxHeaderBytes>>10, maxHeaderLines)

func hasTooManyLines(text []byte) bool { return bytes.Count(text, []byte("\n")) > maxHeaderLines }

// How long each phase of a connection may last.
const (
	transferLimit = 15 * time.Second
	// workLimit is a backstop: loads and store commands have shorter deadlines of their own.
	workLimit = 75 * time.Second
	// idleLimit outlasts the pools of common clients and load balancers, so that they close first.
	idleLimit = 130 * time.Second
)

// What a replica holds at once. Enqueues, reads and operators have separate
// shares, so that a flood of one cannot lock out another. Together they stay
// below maxConnections, so there is always a connection that can make room.
const (
	maxConnections         = 4096
	fewestConnections      = 256 // however low the limit on open files seems
	maxEnqueues            = 1280
	maxReads               = 2560
	maxWaiting             = 2048
	maxWaitingPerAggregate = 1024
	maxControl             = 128
	maxVerifications       = 2
	maxScrapes             = 8
	maxEnqueuedIDs         = 128_000
	// Chunked bodies that are still arriving have a bound of their own, since their trailers are parsed as they come.
	maxChunked = 256
	// A body of up to smallBody bytes is free. Larger requests share one bound, and larger replies another.
	smallBody        = 8 << 10
	maxBufferedBytes = 32 << 20
	maxUnsentBytes   = 64 << 20
	// Anyone can send a webhook's body, so those have bounds of their own.
	maxEventBytes    = 16 << 20
	maxChunkedEvents = 64
)

type budgets struct {
	enqueues, ids, reads, waiting, control, verifications, scrapes, chunked, bodyBytes, replyBytes budget
	eventBytes, chunkedEvents                                                                      budget
}

func newBudgets() budgets {
	return budgets{
		enqueues:      budget{most: maxEnqueues},
		ids:           budget{most: maxEnqueuedIDs},
		reads:         budget{most: maxReads},
		waiting:       budget{most: maxWaiting},
		verifications: budget{most: maxVerifications},
		scrapes:       budget{most: maxScrapes},
		control:       budget{most: maxControl},
		chunked:       budget{most: maxChunked},
		bodyBytes:     budget{most: maxBufferedBytes},
		eventBytes:    budget{most: maxEventBytes},
		chunkedEvents: budget{most: maxChunkedEvents},
		replyBytes:    budget{most: maxUnsentBytes},
	}
}

// budget is a semaphore that refuses rather than waits.
type budget struct {
	most int64
	used atomic.Int64
	// within, if set, is a larger budget that this is a share of.
	within *budget
}

func (b *budget) take(n int) bool {
	if b.used.Add(int64(n)) > b.most || b.within != nil && !b.within.take(n) {
		b.used.Add(-int64(n))
		return false
	}
	return true
}

func (b *budget) give(n int) {
	for ; b != nil; b = b.within {
		b.used.Add(-int64(n))
	}
}
