package queue

import (
	"context"
	_ "embed"

	"github.com/recalc/recalc/clients/store"
)

//go:embed settings.lua
var settingsLua string

var settingsScript = newScript(settingsLua)

// Settings returns the names and values that the fleet shares for this queue.
func (q *Queue) Settings(ctx context.Context) (map[string]string, error) {
	return pairs(q.call(settingsScript).Run(ctx))
}

// Change sets the given settings, removing those whose value is "", and
// returns them all.
func (q *Queue) Change(ctx context.Context, changes map[string]string) (map[string]string, error) {
	var args []string
	for name, value := range changes {
		args = append(args, name, value)
	}
	return pairs(q.call(settingsScript, args...).Confirmed().Run(ctx))
}

// SetPaused stops or resumes claiming for the whole fleet. Adds go on.
func (q *Queue) SetPaused(ctx context.Context, paused bool) error {
	value := ""
	if paused {
		value = "1"
	}
	_, err := q.Change(ctx, map[string]string{"paused": value})
	return err
}

func pairs(call *store.Call) (map[string]string, error) {
	flat, err := call.Strings()
	m := make(map[string]string, len(flat)/2)
	for i := 0; i+1 < len(flat); i += 2 {
		m[flat[i]] = flat[i+1]
	}
	return m, err
}
