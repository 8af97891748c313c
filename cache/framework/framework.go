// Package framework reads a connection from FRAMEWORK_REDIS_CONFIG, the JSON list
// of named Redis clients that an estate's Node services share.
package framework

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/internal/limits"
)

const (
	// Variable holds the list.
	Variable = "FRAMEWORK_REDIS_CONFIG"
	// DefaultClient is the usual name of the client.
	DefaultClient = "RedisClient"
)

type connection struct {
	Host               string
	Port               int
	UseTLS             *bool
	Username, Password string
	ResiliencePolicy   struct {
		RetryOptions          retryOptions
		CircuitBreakerOptions breakerOptions
	}
}

type retryOptions struct {
	Enabled      bool
	Interval     millis
	MaxAttempts  int
	IntervalType string
}

type breakerOptions struct {
	Enabled                   bool
	ErrorThresholdPercentage  float64
	ErrorThresholdTimespan    millis
	ResetTime, RequestTimeout millis
}

// millis is a time in milliseconds. Its range keeps a Duration from overflowing.
type millis uint32

func (m millis) duration() time.Duration { return time.Duration(m) * time.Millisecond }

// FromEnv is Parse for the text of Variable.
func FromEnv(name string) (store.Config, error) {
	cfg, err := Parse(os.Getenv(Variable), name)
	if err != nil {
		return cfg, fmt.Errorf("%s: %w", Variable, err)
	}
	return cfg, nil
}

// Parse returns the connection of the client called name. The other clients are
// not looked into. A field of this one's config that is unknown is an error,
// since it may be a misspelling. No error shows a password.
func Parse(text, name string) (store.Config, error) {
	var clients []struct {
		Name   string
		Config json.RawMessage
	}
	if err := json.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &clients); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return store.Config{}, fmt.Errorf(`the JSON breaks at byte %d; use [{"name": …, "config": {…}}]`, syntax.Offset)
		}
		return store.Config{}, errors.New(`it is not a list of clients; use [{"name": …, "config": {…}}]`)
	}
	var names []string
	var found []json.RawMessage
	for _, client := range clients {
		if names = append(names, client.Name); client.Name == name {
			found = append(found, client.Config)
		}
	}
	if len(found) != 1 {
		return store.Config{}, fmt.Errorf("exactly one client must be named %q, but the names are %q", name, names)
	}
	cfg, err := parseConnection(found[0])
	if err != nil {
		return store.Config{}, fmt.Errorf("client %s: %w", name, err)
	}
	return cfg, nil
}

func parseConnection(text []byte) (cfg store.Config, err error) {
	var c connection
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(string(text), "{}")))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&c); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			given, _, _ := strings.Cut(wrong.Value, " ") // the rest is the value
			return cfg, fmt.Errorf("%s cannot be this %s; use true or false for a switch, a whole number for a port, count or time, and quotes around text", cmp.Or(wrong.Field, "config"), given)
		}
		return cfg, errors.New(strings.TrimPrefix(err.Error(), "json: "))
	}
	if cfg.URL, err = c.url(); err != nil {
		return cfg, err
	}
	if cfg.Retry, err = c.ResiliencePolicy.RetryOptions.retry(); err != nil {
		return cfg, err
	}
	if b := c.ResiliencePolicy.CircuitBreakerOptions; b.Enabled {
		cfg.Timeout = b.RequestTimeout.duration()
		cfg.Breaker = store.Breaker{Percent: b.ErrorThresholdPercentage, Window: b.ErrorThresholdTimespan.duration(), Reset: b.ResetTime.duration()}
		if !(cfg.Breaker.Percent > 0 && cfg.Breaker.Percent <= 100) || min(b.ErrorThresholdTimespan, b.ResetTime) == 0 {
			return cfg, errors.New("circuitBreakerOptions needs errorThresholdPercentage (above 0, up to 100), errorThresholdTimespan and resetTime")
		}
	}
	return cfg, nil
}

// url uses TLS unless told not to, so that a forgotten field exposes nothing.
func (c connection) url() (string, error) {
	u, port := url.URL{Scheme: "rediss"}, 6380
	if c.UseTLS != nil && !*c.UseTLS {
		u.Scheme, port = "redis", 6379
	}
	if _, err := netip.ParseAddr(c.Host); err != nil && (c.Host == "" || strings.ContainsAny(c.Host, ":/@?#<>[], \t")) {
		return "", errors.New("host must be a name or an address alone, such as example.redis.cache.windows.net")
	}
	if c.Port < 0 || c.Port > 65535 {
		return "", fmt.Errorf("port %d is out of range; use 1 to 65535", c.Port)
	}
	u.Host = net.JoinHostPort(c.Host, strconv.Itoa(cmp.Or(c.Port, port)))
	if c.Username+c.Password != "" {
		u.User = url.UserPassword(c.Username, c.Password)
	}
	return u.String(), nil
}

func (o retryOptions) retry() (store.Retry, error) {
	switch {
	case !o.Enabled:
		return store.Retry{}, nil
	case o.MaxAttempts < 1 || o.MaxAttempts > limits.StoreAttempts:
		return store.Retry{}, fmt.Errorf("maxAttempts is %d; use 1 to %d, counting the first", o.MaxAttempts, limits.StoreAttempts)
	case o.IntervalType != "" && o.IntervalType != "regular" && o.IntervalType != "exponential":
		return store.Retry{}, fmt.Errorf("intervalType %q is unknown; use regular or exponential", o.IntervalType)
	}
	return store.Retry{Attempts: o.MaxAttempts, Interval: o.Interval.duration(), Exponential: o.IntervalType == "exponential"}, nil
}
