package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/recalc/recalc/internal/merge"
)

// maxIdle is less than the four minutes after which some load balancers drop an
// idle connection without telling either end.
const maxIdle = 3 * time.Minute

// buildClient makes the client for the configured mode. It dials nothing.
func (s *Store) buildClient() error {
	opts, err := s.options()
	if err != nil {
		return err
	}
	s.opts = opts
	switch s.cfg.Mode {
	case Cluster:
		s.cluster = redis.NewClusterClient(opts.Cluster())
		s.cluster.OnNewNode(func(node *redis.Client) { node.AddHook(slotsOnly{}) })
		s.slots = &health{store: s, name: "cluster", probe: s.probeSlots}
	case Sentinel:
		s.only = s.newShard(opts.MasterName, func() *redis.Client { return redis.NewFailoverClient(opts.Failover()) })
	default:
		s.only = s.newShard(opts.Addrs[0], func() *redis.Client { return redis.NewClient(opts.Simple()) })
	}
	return nil
}

// options takes addresses and credentials from the URL, and nothing else: a
// query could otherwise turn re-sending or long timeouts back on.
func (s *Store) options() (*redis.UniversalOptions, error) {
	o := &redis.UniversalOptions{
		// RESP2 spares a check for push messages before every reply.
		Protocol:              2,
		MaxRetries:            -1,
		MaxRedirects:          -1,
		DialerRetries:         1,
		ContextTimeoutEnabled: true,
		Dialer:                s.dial,
		// A call waits for a new connection only until its own deadline.
		DialTimeout:     maxTimeouts * s.cfg.Timeout,
		ConnMaxIdleTime: maxIdle,
		PoolTimeout:     s.cfg.Timeout,
		// A command's context sets its exact deadline. These two bound go-redis's
		// own commands, and count from a cached clock that may lag.
		ReadTimeout:                  2 * s.cfg.Timeout,
		WriteTimeout:                 2 * s.cfg.Timeout,
		PoolSize:                     2*merge.MaxRuns + 2,
		PipelinePoolSize:             -1,
		DisableIdentity:              true,
		MaintNotificationsConfig:     &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		StreamingCredentialsProvider: s.cfg.Credentials,
	}
	if err := parseURL(s.cfg.URL, s.cfg.Mode, o); err != nil {
		return nil, err
	}
	if s.cfg.LatestURL != nil {
		o.CredentialsProviderContext = s.latestLogin
	}
	if s.cfg.TLS != nil {
		if o.TLSConfig == nil {
			return nil, errors.New("TLS settings are given, but the URL is redis://; use rediss://")
		}
		o.TLSConfig = s.cfg.TLS.Clone()
	}
	return o, nil
}

func (s *Store) latestLogin(context.Context) (user, password string, err error) {
	var latest redis.UniversalOptions
	raw, err := s.cfg.LatestURL()
	if err == nil {
		err = parseURL(raw, s.cfg.Mode, &latest)
	}
	if err != nil {
		return "", "", fmt.Errorf("%w: cannot read the login again: %w", ErrDenied, err)
	}
	return latest.Username, latest.Password, nil
}

func parseURL(raw string, mode Mode, o *redis.UniversalOptions) error {
	// The errors of url.Parse quote the URL, password and all. A password with
	// a bare / ? or # parses, but spills into parts that later errors quote.
	u, err := url.Parse(raw)
	if err != nil || (u.Scheme != "redis" && u.Scheme != "rediss") || spilled(u) {
		return errors.New("the URL is not redis://[user:password@]host[:port] or rediss://…; percent-encode special characters in the password")
	}
	if err := checkShape(u, mode); err != nil {
		return err
	}
	switch mode {
	case Standalone, Proxy:
		p, err := redis.ParseURL(raw)
		if err != nil {
			return badOption(u, err)
		}
		o.Addrs, o.DB, o.Username, o.Password, o.TLSConfig = []string{p.Addr}, p.DB, p.Username, p.Password, p.TLSConfig
	case Sentinel:
		p, err := redis.ParseFailoverURL(raw)
		if err != nil {
			return badOption(u, err)
		}
		o.Addrs, o.DB, o.Username, o.Password, o.TLSConfig = p.SentinelAddrs, p.DB, p.Username, p.Password, p.TLSConfig
		o.MasterName, o.SentinelUsername, o.SentinelPassword = p.MasterName, p.SentinelUsername, p.SentinelPassword
	case Cluster:
		p, err := redis.ParseClusterURL(raw)
		if err != nil {
			return badOption(u, err)
		}
		o.Addrs, o.Username, o.Password, o.TLSConfig = p.Addrs, p.Username, p.Password, p.TLSConfig
	default:
		return fmt.Errorf("mode %q is unknown; use standalone, sentinel, cluster or proxy", mode)
	}
	return nil
}

// checkShape refuses what go-redis would quietly replace or ignore, and a URL
// that was written for another mode.
func checkShape(u *url.URL, mode Mode) error {
	query := u.Query()
	switch named := query.Get("master_name") != ""; {
	case u.Hostname() == "":
		return errors.New("the URL has no host")
	case named && mode != Sentinel:
		return wrongMode(Sentinel, "the URL names a Sentinel master")
	case !named && mode == Sentinel:
		return wrongMode(notSentinel, "the URL lacks the ?master_name= that a sentinel's needs")
	case query.Has("addr") && (mode == Standalone || mode == Proxy):
		return wrongMode(Cluster, "the URL lists several nodes")
	case mode == Cluster && strings.Trim(u.Path, "/0") != "":
		return errors.New("a cluster has only database 0; remove the number from the URL")
	}
	return nil
}

// spilled reports whether a password in u ran on into another part.
func spilled(u *url.URL) bool {
	query, err := url.ParseQuery(u.RawQuery)
	for key, values := range query {
		login := key == "username" || key == "password"
		if !login && strings.Contains(key+strings.Join(values, ""), "@") {
			return true
		}
	}
	return err != nil || u.Fragment != "" || strings.Contains(u.Path, "@")
}

// badOption passes on go-redis's complaint about u, unless that could quote
// the rest of a password that was cut at a bare &.
func badOption(u *url.URL, err error) error {
	if u.Query().Has("password") && strings.Contains(err.Error(), "unexpected option") {
		return errors.New("the URL's query has an unknown option; percent-encode special characters in the password")
	}
	return err
}
