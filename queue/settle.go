package queue

import (
	"context"
	_ "embed"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/outcome"
)

//go:embed settle.lua
var settleLua string

var settleScript = newScript(movesLua, settleLua)

// Verdict is the outcome for one id of a claim.
type Verdict struct {
	Token, ID string
	Outcome   outcome.Outcome
	// Error is kept as the id's last error after a failure.
	Error string
}

// Settled says what a Settle did to the dead ids.
type Settled struct {
	Died []string
	// Forgotten counts the oldest dead ids, which went to make room.
	Forgotten int
}

// Settle applies verdicts to the ids that their claims still hold. After
// an error, repeat it.
func (q *Queue) Settle(ctx context.Context, verdicts []Verdict) (Settled, error) {
	var calls []*store.Call
	for part := range slices.Chunk(verdicts, maxStep) {
		calls = append(calls, q.call(settleScript, q.settleArgs(part)...))
	}
	err := store.Run(ctx, calls...)
	var settled Settled
	for _, call := range calls {
		if r, err := call.Strings(); err == nil {
			settled.Forgotten += int(atoi(r[0]))
			settled.Died = append(settled.Died, r[1:]...)
		}
	}
	return settled, err
}

func (q *Queue) settleArgs(verdicts []Verdict) []string {
	groups := map[Verdict][]string{}
	for _, v := range verdicts {
		id := v.ID
		v.ID = ""
		groups[v] = append(groups[v], id)
	}
	args := append(make([]string, 0, 4+4*len(groups)+len(verdicts)),
		itoa(q.cfg.MaxAttempts), itoa(q.cfg.Capacity),
		strconv.FormatFloat(1+rand.Float64()/5, 'f', 3, 64))
	for v, ids := range groups {
		args = append(append(args, v.Token, string(v.Outcome), outcome.Clip(v.Error), itoa(len(ids))), ids...)
	}
	return args
}
