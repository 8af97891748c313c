package queue

import (
	"context"
	_ "embed"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/recalc/recalc/clients/store"
)

//go:embed settle.lua
var settleLua string

var settleScript = newScript(movesLua, settleLua)

// Outcome says where a running id goes.
type Outcome string

const (
	// Done ends the id's work.
	Done Outcome = "done"
	// Back returns the id to its lane, for any worker to take at once.
	Back Outcome = "back"
	// Again is Back, except that a live id waits for the next window.
	Again Outcome = "again"
	// Failed is a failure while the source worked. It uses an attempt, and the id
	// is retried after a backoff. It dies with its last attempt, though never its
	// first, or if the retry lane is full.
	Failed Outcome = "failed"
	// Unexplained is a failure while nothing showed whether the source works. The
	// id is retried after a backoff, and uses no attempt but the first.
	Unexplained Outcome = "unexplained"
	// Excused is a failure that is not the id's, such as a throttled call. The first
	// is like Outage. After that the id is retried after a backoff, and uses no attempt.
	Excused Outcome = "excused"
	// Outage is a failure while the source was down. It is Back with an error.
	Outage Outcome = "outage"
	// Dead ends the id's attempts.
	Dead Outcome = "dead"
)

// maxErrorBytes bounds what the store keeps of an error.
const maxErrorBytes = 400

// Verdict is the outcome for one id of a claim.
type Verdict struct {
	Token, ID string
	Outcome   Outcome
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
		args = append(append(args, v.Token, string(v.Outcome), Clip(v.Error), itoa(len(ids))), ids...)
	}
	return args
}

// Clip shortens an error's text to what the store keeps of it.
func Clip(text string) string {
	if len(text) <= maxErrorBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxErrorBytes], "") + "…"
}
