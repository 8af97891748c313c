package store

import (
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/auth"

	"github.com/recalc/recalc/internal/sleep"
)

// credentialsTimeout bounds the wait for a first token, which can take longer than any command may.
const credentialsTimeout = 10 * time.Second

// Connect waits a random part of Config.Stagger, so that pods started together
// do not connect together, and then logs in. A user that only reads needs no
// grant for this. One that may write is told if it cannot run scripts, through
// which every value is stored.
//
// Calling Connect is optional, and an error need not stop a start: the Store
// connects whenever it can.
func (s *Store) Connect(ctx context.Context) error {
	sleep.For(ctx, rand.N(s.cfg.Stagger+1))
	if err := s.awaitCredentials(ctx); err != nil {
		return s.explain("auth", err)
	}
	key := "recalc:connect:" + cryptorand.Text()
	// The server checks a command's grant before it runs the command, so any
	// other answer, such as NOSCRIPT, shows that it is granted.
	eval, evalsha := s.probe(key, "eval", "return 0", "0"), s.probe(key, "evalsha", strings.Repeat("0", 40), "0")
	_ = Run(ctx, eval, evalsha) // each call keeps its own error
	if !lacksCommand(eval.err, "eval") && !lacksCommand(evalsha.err, "evalsha") {
		return eval.err
	}
	// XX writes nothing, since the key does not exist.
	set := s.probe(key, "set", key, "", "xx").Run(ctx)
	switch {
	case lacksCommand(set.err, "set"):
		return nil
	case set.err != nil && !answered(set.err):
		return set.err
	}
	return fmt.Errorf("%w: the user may write but not run scripts, so nothing can be stored; add +eval +evalsha to its ACL", ErrDenied)
}

// probe prepares a command that may be refused, for the server that has key.
func (s *Store) probe(key, command string, args ...string) *Call {
	c := s.Command(command, nil, args...).Optional()
	c.routeBy = key
	return c
}

// lacksCommand reports whether the ACL refused a command itself, and not its keys.
func lacksCommand(err error, command string) bool {
	return redis.IsPermissionError(err) && strings.Contains(err.Error(), "'"+command+"'")
}

func (s *Store) awaitCredentials(ctx context.Context) error {
	provider, waits := s.cfg.Credentials.(auth.ContextStreamingCredentialsProvider)
	if !waits {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, credentialsTimeout)
	defer cancel()
	_, unsubscribe, err := provider.SubscribeWithContext(ctx, auth.NewReAuthCredentialsListener(nil, nil))
	if err != nil {
		return err
	}
	return unsubscribe()
}
