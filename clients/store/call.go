package store

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/recalc/recalc/internal/lua"
)

// Call is one command and, once run, its reply. Its first key picks the server.
//
// Unstable: it is exported for recalc's own packages.
type Call struct {
	store      *Store
	script     *lua.Script
	command    string
	keys, args []string
	routeBy    string // picks the server of a command without keys

	confirm  bool // wait for the replicas
	optional bool // a refusal says nothing about the settings
	inline   bool // send the script's body, not its hash
	asking   bool // follow an ASK redirection
	ran      bool // the server ran it, whatever became of its confirmation
	target   *shard

	joinable bool // a GET that may become part of an MGET; see read.go
	joined   bool // it did, when it was last sent

	cmd   redis.Cmder
	texts []string // the reply of an MGET
	err   error
}

// Call prepares a script.
//
// Unstable: it is exported for recalc's own packages.
func (s *Store) Call(script *lua.Script, keys []string, args ...string) *Call {
	return &Call{store: s, script: script, keys: keys, args: args}
}

// Command prepares a plain command, whose arguments follow its keys.
//
// Unstable: it is exported for recalc's own packages.
func (s *Store) Command(name string, keys []string, args ...string) *Call {
	return &Call{store: s, command: name, keys: keys, args: args}
}

// routingKey is the key whose server gets the call.
func (c *Call) routingKey() string {
	if len(c.keys) == 0 {
		return c.routeBy
	}
	return c.keys[0]
}

// Confirmed makes the call fail unless the replicas have what it wrote, and
// everything that it read.
func (c *Call) Confirmed() *Call {
	c.confirm = true
	return c
}

// Optional keeps a refusal of this call out of Store.Refusal.
func (c *Call) Optional() *Call {
	c.optional = true
	return c
}

// Run sends the call and waits for its reply or its deadline.
func (c *Call) Run(ctx context.Context) *Call {
	_ = Run(ctx, c) // the call keeps its own error
	return c
}

// Err returns nil or an error that is ErrUnavailable.
func (c *Call) Err() error { return c.err }

// Int returns an integer reply.
func (c *Call) Int() (int, error) { return c.reply((*redis.Cmd).Int) }

// Ints returns an array reply of integers.
func (c *Call) Ints() ([]int64, error) { return c.reply((*redis.Cmd).Int64Slice) }

// Strings returns an array reply of strings, with "" for each nil.
func (c *Call) Strings() ([]string, error) {
	if c.texts != nil && c.err == nil {
		return c.texts, nil
	}
	items, err := c.reply((*redis.Cmd).Slice)
	out := make([]string, len(items))
	for i, item := range items {
		out[i], _ = item.(string)
	}
	return out, err
}

func (c *Call) reply[T any](read func(*redis.Cmd) (T, error)) (T, error) {
	if c.err != nil {
		var zero T
		return zero, c.err
	}
	v, err := read(c.cmd.(*redis.Cmd))
	if err != nil {
		err = fmt.Errorf("%w: unexpected reply: %w", ErrUnavailable, err)
	}
	return v, err
}

// build makes a fresh command. Arguments go by pointer, which spares an
// allocation for each.
func (c *Call) build(ctx context.Context) redis.Cmder {
	args := make([]any, 0, 3+len(c.keys)+len(c.args))
	switch {
	case c.script == nil:
		args = append(args, &c.command)
	case c.inline:
		c.command = "eval"
		args = append(args, "eval", &c.script.Body, len(c.keys))
	default:
		c.command = "evalsha"
		args = append(args, "evalsha", &c.script.Hash, len(c.keys))
	}
	for i := range c.keys {
		args = append(args, &c.keys[i])
	}
	for i := range c.args {
		args = append(args, &c.args[i])
	}
	if c.command == "mget" { // read without an interface value for each string
		c.cmd = redis.NewStringSliceCmd(ctx, args...)
	} else {
		c.cmd = redis.NewCmd(ctx, args...)
	}
	return c.cmd
}

// collect takes the outcome of the command that build made. A nil reply is no failure.
func (c *Call) collect() {
	// A failure to connect can wrap a sentinel's nil reply, so errors.Is would be wrong.
	if c.err = c.cmd.Err(); c.err == redis.Nil { //nolint:errorlint // see above
		c.err = nil
	}
	c.ran, c.joined = c.err == nil, false
	if list, ok := c.cmd.(*redis.StringSliceCmd); ok && c.ran {
		c.texts = list.Val()
	}
}
