package queue

import (
	"context"
	_ "embed"
	"strconv"
	"time"
)

var (
	//go:embed claim.lua
	claimLua string
	//go:embed renew.lua
	renewLua string

	claimScript = newScript(movesLua, claimLua)
	renewScript = newScript(renewLua)
)

// MaxClaim is the most ids that one claim may hold.
const MaxClaim = 1000

// Claim is a batch of running ids. It may be empty.
type Claim struct {
	Token string
	// IDs may include malformed ones that another program added.
	IDs []string
	// Failed counts the ids, at the front of IDs, that have used an attempt.
	Failed int
	// Expiries counts the claims that have expired while holding these ids.
	Expiries int
	// Waited is the time since their window opened.
	Waited time.Duration
	// More is set when another Claim may find more.
	More bool
}

// Alone reports whether the claim is of one id that may have killed its workers.
func (c Claim) Alone() bool { return c.Expiries >= 2 }

// Claim takes over an expired claim or, if there is none, pops up to want due
// ids. It returns an Alone claim only if alone is set.
func (q *Queue) Claim(ctx context.Context, want int, alone bool) (Claim, error) {
	token := q.name + strconv.FormatUint(q.claims.Add(1), 36)
	r, err := q.call(claimScript, token, itoa(min(want, MaxClaim)), itoa(q.cfg.ClaimTTL.Milliseconds()), strconv.FormatBool(alone)).Run(ctx).Strings()
	if err != nil {
		return Claim{}, err
	}
	return Claim{
		Token: token, IDs: r[4:], Failed: int(atoi(r[3])), Expiries: int(atoi(r[1])),
		Waited: time.Duration(max(atoi(r[2]), 0)) * time.Millisecond, More: r[0] == "1",
	}, nil
}

// Renew gives claims their full life again, and returns those that are gone.
func (q *Queue) Renew(ctx context.Context, tokens []string) (lost []string, err error) {
	return q.call(renewScript, append([]string{itoa(q.cfg.ClaimTTL.Milliseconds())}, tokens...)...).Run(ctx).Strings()
}
