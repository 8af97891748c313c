package status

// Code names the kind of a failed HTTP request.
type Code string

// The codes that the HTTP API answers with.
const (
	BadRequest       Code = "BAD_REQUEST"
	Unauthenticated  Code = "UNAUTHENTICATED"
	InvalidToken     Code = "INVALID_TOKEN"
	Forbidden        Code = "FORBIDDEN"
	NotFound         Code = "NOT_FOUND"
	MethodNotAllowed Code = "METHOD_NOT_ALLOWED"
	PayloadTooLarge  Code = "PAYLOAD_TOO_LARGE"
	UpstreamError    Code = "UPSTREAM_ERROR"
	UpstreamTimeout  Code = "UPSTREAM_TIMEOUT"
	QueueFull        Code = "QUEUE_FULL"
	CacheUnavailable Code = "CACHE_UNAVAILABLE"
	Overloaded       Code = "OVERLOADED"
	Internal         Code = "INTERNAL_ERROR"
	NotReady         Code = "NOT_READY"
)

// Failure is the error member of a reply.
type Failure struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Health is one replica's view of itself.
type Health struct {
	Status  string      `json:"status"`
	Service string      `json:"service"`
	Cache   CacheHealth `json:"cache"`
}

// CacheHealth describes a replica's store and counts its reads since it started.
type CacheHealth struct {
	// Store is "redis", or "memory" for the embedded store.
	Store string `json:"store"`
	// Disabled is set while the store is marked down.
	Disabled bool  `json:"disabled"`
	Hits     int64 `json:"hits"`
	Misses   int64 `json:"misses"`
	// Skipped counts the reads that could not ask the store.
	Skipped int64 `json:"skipped"`
}
