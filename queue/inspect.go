package queue

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/status"
)

var (
	//go:embed describe.lua
	describeLua string
	//go:embed list.lua
	listLua string
	//go:embed size.lua
	sizeLua string

	describeScript = newScript(describeLua)
	listScript     = newScript(listLua)
	sizeScript     = newScript(sizeLua)
)

// ErrBadCursor marks a listing that cannot be made from its state or cursor.
var ErrBadCursor = errors.New("bad listing")

var cursorForm = regexp.MustCompile(`^(?:(\d{1,19})\.(\d{1,9}))?$`)

// Describe tells where each of ids is. It leaves each story's Entry to the caller.
func (q *Queue) Describe(ctx context.Context, ids []string) ([]status.Story, error) {
	stories := make([]status.Story, 0, len(ids))
	for part := range slices.Chunk(ids, maxStep/2) {
		r, err := q.call(describeScript, part...).Run(ctx).Strings()
		if err != nil {
			return nil, err
		}
		for i, id := range part {
			story := status.Story{ID: failureOf(id, r[4*i+2]), Again: r[4*i+1] != ""}
			story.State, story.RetryAt = status.State(r[4*i]), instant(r[4*i+3])
			stories = append(stories, story)
		}
	}
	return stories, nil
}

// failureOf reads an id's record in the hash of failures, which may be "".
func failureOf(id, record string) status.ID {
	attempts, record, _ := strings.Cut(record, " ")
	failedAt, lastError, _ := strings.Cut(record, " ")
	return status.ID{ID: id, Attempts: int(atoi(attempts)), LastError: lastError, FailedAt: instant(failedAt)}
}

// instant reads a stored time. One past the year 9999 is damaged, and has no JSON form.
func instant(ms string) *time.Time {
	if at := time.UnixMilli(atoi(ms)).UTC(); atoi(ms) > 0 && at.Year() <= 9999 {
		return &at
	}
	return nil
}

// List returns up to limit ids in a state, from cursor on. A limit of 0 means 100.
func (q *Queue) List(ctx context.Context, state status.State, cursor string, limit int) (status.Page, error) {
	if !slices.Contains([]status.State{status.Pending, status.Due, status.Running, status.Retrying, status.Background, status.Dead}, state) {
		return status.Page{}, fmt.Errorf("%w: state is %.40q; use pending, due, running, retrying, background or dead", ErrBadCursor, state)
	}
	at := cursorForm.FindStringSubmatch(cursor)
	if at == nil {
		return status.Page{}, fmt.Errorf("%w: cursor %.40q is not the next of an earlier page", ErrBadCursor, cursor)
	}
	if limit <= 0 {
		limit = 100
	}
	r, err := q.call(listScript, string(state), at[1], itoa(atoi(at[2])), itoa(min(limit, limits.IDsPerPage))).Run(ctx).Strings()
	if err != nil {
		return status.Page{}, err
	}
	stories, err := q.Describe(ctx, r[2:])
	page := status.Page{IDs: make([]status.ID, len(stories))}
	for i, story := range stories {
		page.IDs[i] = story.ID
		page.IDs[i].State = state
	}
	if r[0] != "" {
		page.Next = r[0] + "." + r[1]
	}
	return page, err
}

// Sample returns one pending id at random, or "".
func (q *Queue) Sample(ctx context.Context) string {
	ids, _ := q.cfg.Store.Command("srandmember", q.keys[:1], "1").Run(ctx).Strings()
	return strings.Join(ids, "")
}

// Size counts the ids in all states of the queue whose pending set is key. The
// queue need not be ours, so a refusal is not held against the store's settings.
func Size(ctx context.Context, s *store.Store, key string) (int, error) {
	return s.Call(sizeScript, keysOf(key)).Optional().Run(ctx).Int()
}
