package store

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	// ErrUnavailable is in the chain of every failed call. The command may
	// still have run.
	ErrUnavailable = errors.New("store unavailable")
	// ErrFull means that the server has reached maxmemory.
	ErrFull = fmt.Errorf("%w: out of memory", ErrUnavailable)
	// ErrDenied means a refused login, a missing grant or the wrong Mode: a
	// fault in the settings, which waiting will not mend.
	ErrDenied = fmt.Errorf("%w: refused", ErrUnavailable)
	// ErrWrongType means that a key holds another type than the command expects.
	ErrWrongType = fmt.Errorf("%w: a key has the wrong type", ErrUnavailable)
)

// refusalLife is how long a refusal counts. Whatever was refused is tried again
// sooner than this, so a fault that stands is always reported.
const refusalLife = 5 * time.Second

type refusal struct {
	err error
	at  time.Time
}

// Refusal returns the ErrDenied that a call met in the last few seconds, if any.
func (s *Store) Refusal() error {
	if r := s.refusal.Load(); r != nil && time.Since(r.at) < refusalLife {
		return r.err
	}
	return nil
}

func (s *Store) noteRefusal(err error) {
	if s.Refusal() == nil {
		s.cfg.Logger.Error("the store refuses this configuration", "error", err)
	}
	s.refusal.Store(&refusal{err, time.Now()})
}

// explain classifies the error of a command. It matches text because servers
// wrap an error raised inside a script differently from version to version.
func (s *Store) explain(command string, err error) error {
	if errors.Is(err, ErrUnavailable) {
		return err
	}
	has := func(part string) bool { return strings.Contains(err.Error(), part) }
	switch {
	case has("OOM command not allowed"):
		return fmt.Errorf("%w: raise maxmemory or free some: %w", ErrFull, err)
	case has("WRONGTYPE"):
		return fmt.Errorf("%w: %w", ErrWrongType, err)
	case redis.IsAuthError(err):
		return fmt.Errorf("%w: check the user and password: %w", ErrDenied, err)
	case has("x509: "):
		return fmt.Errorf("%w: check the host name and the CA: %w", ErrDenied, err)
	case has("remote error: tls: "):
		return fmt.Errorf("%w: check the client certificate: %w", ErrDenied, err)
	case has("NOPERM") && has("'cluster"):
		return fmt.Errorf("%w: add +cluster|slots to the user's ACL: %w", ErrDenied, err)
	case has("NOPERM") && has("key"):
		return fmt.Errorf("%w: the user's ACL needs a ~pattern for the service's keys: %w", ErrDenied, err)
	case has("NOPERM"):
		return fmt.Errorf("%w: add %s to the user's ACL: %w", ErrDenied, grantFor(command, err), err)
	case has("executing the script can't"), has("ACL failure in script"):
		return fmt.Errorf("%w: scripts need +@read +@write +time in the user's ACL: %w", ErrDenied, err)
	case has("cluster support disabled"):
		return fmt.Errorf("%w: %w", ErrDenied, wrongMode(Standalone, "the server is not a cluster"))
	case s.cluster == nil && has("MOVED "):
		return fmt.Errorf("%w: %w", ErrDenied, wrongMode(Cluster, "the server is a cluster node"))
	case !s.Slotted() && has("CROSSSLOT"):
		return fmt.Errorf("%w: %w", ErrDenied, wrongMode(Cluster+" (or proxy, for a single endpoint)", "the server has slots"))
	case s.cfg.Mode == Sentinel && has("unknown command") && has("get-master-addr-by-name"):
		return fmt.Errorf("%w: %w", ErrDenied, wrongMode(notSentinel, "the server is not a sentinel"))
	case s.cfg.Mode == Sentinel && has("sentinels") && errors.Is(err, redis.Nil):
		return fmt.Errorf("%w: the sentinels know no master named %q; check the URL's master_name", ErrDenied, s.opts.MasterName)
	case s.cfg.Mode == Sentinel && unknownCommand(err):
		return fmt.Errorf("%w: the server lacks a command that recalc needs; undo its rename-command: %w", ErrDenied, err)
	case unknownCommand(err):
		return fmt.Errorf("%w: %w, or else undo its rename-command: %w", ErrDenied, wrongMode(Sentinel, "the server lacks a data command, so it may be a sentinel"), err)
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// unknownCommand reports whether err says that the server does not have a command.
func unknownCommand(err error) bool {
	return answered(err) && strings.Contains(strings.ToLower(err.Error()), "unknown command")
}

// grantFor names the grant that a NOPERM asks for. The command refused may be
// one that opens the connection, such as SELECT.
func grantFor(command string, err error) string {
	if _, rest, quoted := strings.Cut(err.Error(), "to run the '"); quoted {
		command, _, _ = strings.Cut(rest, "'")
	}
	if command == "eval" || command == "evalsha" {
		return "+eval +evalsha"
	}
	return "+" + command
}

// notSentinel is the right mode when all that is known is that Sentinel is wrong.
const notSentinel = Standalone + ", or to " + Cluster + " for a cluster"

func wrongMode(right Mode, why string) error {
	return fmt.Errorf("%s; set the mode (CACHE_MODE or QUEUE_MODE) to %s", why, right)
}

// answered reports whether err came from a server, which is therefore alive.
func answered(err error) bool {
	var reply redis.Error
	return errors.As(err, &reply)
}
