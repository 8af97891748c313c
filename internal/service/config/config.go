// Package config reads recalc's settings from the environment.
//
// Every setting is checked before anything starts, and one error lists all the
// faults, each with the setting's name, its value and the fix. No error shows a
// secret. A variable that is empty counts as unset.
package config

import (
	"cmp"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/recalc/recalc/internal/limits"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/telemetry"
)

// Env reads an environment variable, as os.LookupEnv does.
type Env = func(name string) (string, bool)

// EnvOf returns an Env that has only the given variables.
func EnvOf(variables map[string]string) Env {
	return func(name string) (string, bool) {
		value, set := variables[name]
		return value, set
	}
}

// Role is the part of the job that a replica does.
type Role string

// The roles.
const (
	All    Role = "all"
	API    Role = "api"    // never drains
	Worker Role = "worker" // serves only health and metrics
)

const minSecretBytes = 32

// Config is all that a replica needs to start.
type Config struct {
	Stores
	Definitions
	// Addr is the host and port to listen on.
	Addr          string
	Role          Role
	Auth          auth.Config
	ShutdownGrace time.Duration
	// Deployment and Pod name this replica in logs and to sources. Pod may be empty.
	Deployment, Pod string
	LogLevel        slog.Level
	LogFormat       telemetry.LogFormat
	// Tracing says that the OTEL_ variables ask for traces.
	Tracing bool
	// Env is where the settings were read from.
	Env Env
}

// Load reads every setting.
func Load(env Env) (*Config, error) {
	r := &reader{env: env}
	c := &Config{Stores: r.stores(), Definitions: r.definitions(), Auth: r.auth(), Tracing: r.tracing(), Env: env}
	c.Role = r.choice("ROLE", All, API, Worker)
	c.Addr = net.JoinHostPort(r.host(c.Stores), strconv.Itoa(r.integer("PORT", 4003, 0, 65535)))
	c.ShutdownGrace = max(r.seconds("SHUTDOWN_GRACE_SECONDS", limits.ShutdownGrace, 0, time.Hour), time.Millisecond) // to a worker, 0 is the default
	c.Deployment, c.Pod = cmp.Or(r.label("DEPLOYMENT_NAME"), c.Service), r.label("POD_NAME")
	c.LogLevel = logLevels[r.choice("LOGGER_LEVEL", "info", "error", "warn", "debug", "verbose", "silly")]
	if r.text("LOGGER_FORMAT") != "" {
		c.LogFormat = r.choice("LOGGER_FORMAT", telemetry.JSON, telemetry.Pretty)
	}

	if c.Embedded && c.Role != All {
		r.fault("ROLE", "no other replica can reach the embedded store; set CACHE_URL, or use all")
	}
	if len(c.Auth.Secret) == 0 && !r.failed("JWT_SECRET") {
		if name := c.signsWithSecret(); name != "" {
			r.fault("JWT_SECRET", "it signs the tokens for the source of %s; %s", name, secretFix)
		} else if c.Auth.JWKSURL == "" && c.Role != Worker {
			r.fault("JWT_SECRET", "it or JWT_JWKS_URL verifies callers; %s, or set ROLE=worker to serve no API", secretFix)
		}
	}
	return c, r.err()
}

var logLevels = map[string]slog.Level{
	"error": slog.LevelError, "warn": slog.LevelWarn, "info": slog.LevelInfo,
	"debug": slog.LevelDebug, "verbose": slog.LevelDebug, "silly": slog.LevelDebug,
}

const secretFix = `use 32 bytes or more, such as the output of "openssl rand -hex 32"`

// LoadAuth reads only the JWT_ settings, of which none is required.
func LoadAuth(env Env) (auth.Config, error) {
	r := &reader{env: env}
	cfg := r.auth()
	return cfg, r.err()
}

// LoadSecret reads one secret, from its variable or from the file that NAME_FILE names.
func LoadSecret(env Env, name string) (string, error) {
	r := &reader{env: env}
	value := r.secret(name)
	return value, r.err()
}

func (r *reader) auth() auth.Config {
	c := auth.Config{
		Secret:      []byte(r.secret("JWT_SECRET")),
		JWKSURL:     r.httpURL("JWT_JWKS_URL"),
		Issuer:      r.text("JWT_ISSUER"),
		Audience:    r.text("JWT_AUDIENCE"),
		ClientIDs:   strings.Fields(strings.ReplaceAll(r.text("JWT_CLIENT_IDS"), ",", " ")),
		ScopePrefix: r.text("JWT_SCOPE_PREFIX"),
	}
	if n := len(c.Secret); n > 0 && n < minSecretBytes {
		r.fault("JWT_SECRET", "it has only %d bytes; %s", n, secretFix)
	}
	if c.JWKSURL != "" && c.Issuer == "" {
		r.fault("JWT_ISSUER", "JWT_JWKS_URL needs it; set it to the iss of your callers' tokens")
	}
	if c.JWKSURL != "" && c.Audience == "" && len(c.ClientIDs) == 0 {
		r.fault("JWT_AUDIENCE", "JWT_JWKS_URL needs it, or tokens meant for any service would pass; set it to the aud of your callers' tokens or, if they have none, set JWT_CLIENT_IDS")
	}
	return c
}

// host keeps a replica whose CACHE_URL was forgotten off the network, where it
// would accept work that no other replica can see.
func (r *reader) host(stores Stores) string {
	host := strings.Trim(r.text("HOST"), "[]")
	addr, err := netip.ParseAddr(host)
	switch {
	case err != nil && strings.ContainsAny(host, ":/ "):
		r.fault("HOST", "use an address or a name alone, such as 0.0.0.0; the port goes in PORT")
	case !stores.implied:
	case host == "":
		return "127.0.0.1"
	case !addr.IsLoopback() && !strings.EqualFold(host, "localhost"):
		r.fault("HOST", "without CACHE_URL only loopback is served; set CACHE_URL to your Redis, or to memory:// to serve from a store that this process alone sees")
	}
	return host
}

// tracing follows the OpenTelemetry specification's variables. The exporter reads the rest itself.
func (r *reader) tracing() bool {
	if strings.EqualFold(r.text("OTEL_SDK_DISABLED"), "true") ||
		r.text("OTEL_EXPORTER_OTLP_ENDPOINT")+r.text("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" ||
		r.choice("OTEL_TRACES_EXPORTER", "otlp", "none") == "none" {
		return false
	}
	r.httpURL("OTEL_EXPORTER_OTLP_ENDPOINT")
	r.httpURL("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
	protocol := "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"
	if r.text(protocol) == "" {
		protocol = "OTEL_EXPORTER_OTLP_PROTOCOL"
	}
	r.choice(protocol, "http/protobuf")
	return true
}
