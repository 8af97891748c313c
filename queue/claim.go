package queue

import (
	"context"
	_ "embed"
	"strconv"
	"strings"
	"time"

	"github.com/recalc/recalc/internal/lane"
	"github.com/recalc/recalc/internal/limits"
)

var (
	//go:embed claim.lua
	claimLua string
	//go:embed renew.lua
	renewLua string

	claimScript = newScript(movesLua, claimLua)
	renewScript = newScript(renewLua)
)

// Claim is a batch of running ids. It may be empty.
type Claim struct {
	Token string
	// Lane is where the ids came from. A claim that is taken over keeps its lane.
	Lane lane.Lane
	// Changed is set for ids of the background lane that are known to have changed.
	Changed bool
	// IDs may include malformed ones that another program added.
	IDs []string
	// Failures describes the ids at the front of IDs, which have failed before.
	Failures []Failure
	// Expiries counts the claims that have expired while holding these ids.
	Expiries int
	// Alone is set for a claim of one id that may have killed its workers.
	Alone bool
	// Waited is the time since their window opened.
	Waited time.Duration
	// More is set when another Claim may find more.
	More bool
}

// Failure is the past of a claimed id that has failed.
type Failure struct {
	Attempts int
	// Waited is the time since it was asked for.
	Waited time.Duration
}

// Want says what to claim.
type Want struct {
	Lane lane.Lane
	// IDs is the most to take. One that has used an attempt needs a call of its
	// own, and so counts as PerCall.
	IDs, PerCall int
	// Alone allows a claim that is Alone.
	Alone bool
}

// Claim takes ids from a lane. For the live lane, it first takes over an expired claim.
func (q *Queue) Claim(ctx context.Context, want Want) (Claim, error) {
	name := q.name + strconv.FormatUint(q.claims.Add(1), 36)
	r, err := q.call(claimScript, name, want.Lane.String(), itoa(min(want.IDs, limits.IDsPerClaim)), itoa(max(want.PerCall, 1)),
		itoa(q.cfg.ClaimTTL.Milliseconds()), strconv.FormatBool(want.Alone)).Run(ctx).Strings()
	if err != nil {
		return Claim{}, err
	}
	c := Claim{More: r[0] == "1", Token: r[1], Expiries: int(atoi(r[2])), Waited: duration(r[3]), IDs: r[5:]}
	c.Alone = c.Expiries >= 2
	for range atoi(r[4]) {
		c.Failures, c.IDs = append(c.Failures, Failure{int(atoi(c.IDs[0])), duration(c.IDs[1])}), c.IDs[2:]
	}
	if c.Changed = strings.Contains(c.Token, "/changed/"); c.Changed {
		c.Lane = lane.Background
	}
	for _, l := range lane.Queued {
		if strings.Contains(c.Token, "/"+l.String()+"/") {
			c.Lane = l
		}
	}
	return c, nil
}

// Renew gives claims their full life again, and returns those that are gone.
func (q *Queue) Renew(ctx context.Context, tokens []string) (lost []string, err error) {
	return q.call(renewScript, append([]string{itoa(q.cfg.ClaimTTL.Milliseconds())}, tokens...)...).Run(ctx).Strings()
}
