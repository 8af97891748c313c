package store

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Get returns a key's value, or "" if there is none.
//
// Unstable: it is exported for recalc's own packages.
func (s *Store) Get(ctx context.Context, key string) (string, error) {
	c := s.Command("get", []string{key})
	c.joinable = !s.Slotted()
	switch c.Run(ctx); {
	case c.err != nil:
		return "", c.err
	case c.joined:
		return c.texts[0], nil
	}
	text, _ := c.cmd.(*redis.Cmd).Val().(string)
	return text, nil
}

// joinGets replaces the Gets among calls with one MGET, which costs the server
// and the client far less for each key. It comes last in sent.
func (s *Store) joinGets(calls []*Call) (sent, gets []*Call) {
	joinable := func(c *Call) bool { return c.joinable }
	if first := slices.IndexFunc(calls, joinable); first < 0 || !slices.ContainsFunc(calls[first+1:], joinable) {
		return calls, nil
	}
	keys := make([]string, 0, len(calls))
	gets = make([]*Call, 0, len(calls))
	for _, c := range calls {
		if c.joinable {
			gets, keys = append(gets, c), append(keys, c.keys[0])
		} else {
			sent = append(sent, c)
		}
	}
	return append(sent, s.Command("mget", keys)), gets
}

// shareOut gives each of gets its part of the reply to the MGET that joinGets made.
func shareOut(mget *Call, gets []*Call) {
	for i, c := range gets {
		if c.joined, c.err, c.ran = true, mget.err, mget.ran; c.ran {
			c.texts = mget.texts[i : i+1]
		}
	}
}
