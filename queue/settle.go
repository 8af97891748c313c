package queue

import (
	"context"
	_ "embed"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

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
	// Again makes the id pending, to run in the next window.
	Again Outcome = "again"
	// Back makes the id due, for any worker to take at once.
	Back Outcome = "back"
	// Failed retries the id after a backoff. Its first failure uses an attempt,
	// and a later one only if the source has been healthy in between.
	Failed Outcome = "failed"
	// Deferred retries the id after a backoff, and never uses an attempt.
	Deferred Outcome = "deferred"
	// Park makes the id dead.
	Park Outcome = "park"
)

// maxErrorBytes bounds what the store keeps of an error.
const maxErrorBytes = 400

// Verdict is the outcome for one id of a claim.
type Verdict struct {
	Token, ID string
	Outcome   Outcome
	// Error is kept as the id's last error when it is retried or parked.
	Error string
}

// Settled says what a Settle did to the dead ids.
type Settled struct {
	Parked []string
	// Dropped counts the oldest dead ids, which went to make room.
	Dropped int
}

// Settle applies verdicts to the ids that their claims still hold. healthy is
// when the caller's latest successful load began. After an error, repeat it.
func (q *Queue) Settle(ctx context.Context, verdicts []Verdict, healthy time.Time) (Settled, error) {
	var calls []*store.Call
	for part := range slices.Chunk(verdicts, maxStep) {
		calls = append(calls, q.call(settleScript, q.settleArgs(part, healthy)...))
	}
	err := store.Run(ctx, calls...)
	var settled Settled
	for _, call := range calls {
		if r, err := call.Strings(); err == nil {
			settled.Dropped += int(atoi(r[0]))
			settled.Parked = append(settled.Parked, r[1:]...)
		}
	}
	return settled, err
}

func (q *Queue) settleArgs(verdicts []Verdict, healthy time.Time) []string {
	groups := map[Verdict][]string{}
	for _, v := range verdicts {
		id := v.ID
		v.ID = ""
		groups[v] = append(groups[v], id)
	}
	args := append(make([]string, 0, 4+4*len(groups)+len(verdicts)),
		itoa(q.cfg.MaxAttempts), itoa(q.cfg.Capacity), itoa(q.serverMillis(healthy)),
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
