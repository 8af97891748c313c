package cache

import (
	"cmp"
	"fmt"
	"time"
)

// Class is a named range of TTLs. It refuses a TTL outside it, and supplies one
// if none is given.
type Class int

// The classes. The zero Class allows any TTL from a second to 30 days.
const (
	AuthMetadata Class = iota + 1 // 5 to 15 minutes; 10 by default
	Reference                     // 5 to 60 minutes; 30 by default
	Status                        // 10 to 60 seconds; 30 by default
	Idempotency                   // 1 to 24 hours; 12 by default
)

type ttlRange struct {
	name               string
	least, usual, most time.Duration
}

const maxTTL = 30 * 24 * time.Hour

var (
	classes = map[Class]ttlRange{
		0:            {"an entry", time.Second, time.Minute, maxTTL},
		AuthMetadata: {"the class AuthMetadata", 5 * time.Minute, 10 * time.Minute, 15 * time.Minute},
		Reference:    {"the class Reference", 5 * time.Minute, 30 * time.Minute, time.Hour},
		Status:       {"the class Status", 10 * time.Second, 30 * time.Second, time.Minute},
		Idempotency:  {"the class Idempotency", time.Hour, 12 * time.Hour, 24 * time.Hour},
	}
	compositeTTLs = ttlRange{"a composite, which only its TTL keeps fresh", time.Second, 10 * time.Second, time.Minute}
)

// pick returns ttl, or the usual one for 0. The floor catches a bare number,
// which Go takes as nanoseconds.
func (r ttlRange) pick(ttl time.Duration) (time.Duration, error) {
	if ttl = cmp.Or(ttl, r.usual); ttl < r.least || ttl > r.most {
		return 0, fmt.Errorf("a TTL of %s does not suit %s; use %s to %s", ttl, r.name, r.least, r.most)
	}
	return ttl, nil
}

func (c Class) pick(ttl time.Duration) (time.Duration, error) {
	r, known := classes[c]
	if !known {
		return 0, fmt.Errorf("the class %d is unknown; use AuthMetadata, Reference, Status or Idempotency", c)
	}
	return r.pick(ttl)
}

// NoJitter, as an ExpireJitter, makes entries end exactly ExpireAfter after a write.
const NoJitter time.Duration = -1

// Timing is what a partition may override. A zero field overrides nothing.
type Timing struct {
	TTL, ExpireAfter, ExpireJitter time.Duration
}

// Validate checks each field that is set.
func (t Timing) Validate() error {
	if _, err := Class(0).pick(t.TTL); err != nil {
		return err
	}
	outside := func(d time.Duration) bool { return d != 0 && (d < time.Millisecond || d > time.Hour) }
	if outside(t.ExpireAfter) {
		return fmt.Errorf("an ExpireAfter of %s is out of range; use 1ms to 1h", t.ExpireAfter)
	}
	if outside(t.ExpireJitter) && t.ExpireJitter != NoJitter {
		return fmt.Errorf("an ExpireJitter of %s is out of range; use 1ms to 1h, or NoJitter", t.ExpireJitter)
	}
	return nil
}

// Policy says how long an owner's entries live. The zero Policy is a good one.
type Policy struct {
	// TTL is a value's life, with ±10% jitter; 0 means the Class's, or a minute.
	TTL   time.Duration
	Class Class
	// AbsentTTL is the life of an absence, or TTL if that is shorter; 0 means 30 s.
	AbsentTTL time.Duration
	// After Expire, an entry lives for ExpireAfter and a random part of
	// ExpireJitter. For each, 0 means a second.
	ExpireAfter, ExpireJitter time.Duration
	// Override, if set, returns the timing of the partition that id lies in. It
	// is asked at each fill and expiry, and must not block. Its TTL is not held
	// to the Class, so that an operator can shed load; an answer that fails
	// Timing.Validate is ignored.
	Override func(id string) Timing
}

// complete fills in the defaults and checks the result.
func (p Policy) complete() (_ Policy, err error) {
	if p.TTL, err = p.Class.pick(p.TTL); err != nil {
		return p, err
	}
	if _, err := Class(0).pick(p.AbsentTTL); err != nil {
		return p, fmt.Errorf("AbsentTTL: %w", err)
	}
	p.ExpireAfter, p.ExpireJitter = cmp.Or(p.ExpireAfter, time.Second), cmp.Or(p.ExpireJitter, time.Second)
	return p, Timing{p.TTL, p.ExpireAfter, p.ExpireJitter}.Validate()
}

func (p Policy) override(id string) Timing {
	if p.Override != nil {
		if t := p.Override(id); t.Validate() == nil {
			return t
		}
	}
	return Timing{}
}

// grace is how long id's entry may outlive an Expire.
func (p Policy) grace(id string) grace {
	t := p.override(id)
	after := cmp.Or(t.ExpireAfter, p.ExpireAfter)
	return grace{after, after + max(cmp.Or(t.ExpireJitter, p.ExpireJitter), 0)}
}
