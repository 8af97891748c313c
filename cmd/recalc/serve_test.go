package main

import (
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/testenv"
)

// runWith carries out a command line that ends by itself.
func runWith(t *testing.T, env map[string]string, args ...string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	code = run(t.Context(), args, config.EnvOf(env), nil, &out, &errs)
	return code, out.String(), errs.String()
}

func TestServeStopsAtABadSetting(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	_, port, _ := net.SplitHostPort(taken.Addr().String())

	for want, env := range map[string]map[string]string{
		"JWT_SECRET is not set": {"PORT": port},
		"choose another PORT":   {"PORT": port, "JWT_SECRET": testenv.Secret},
	} {
		for _, args := range [][]string{{}, {"serve"}} {
			code, _, stderr := runWith(t, env, args...)
			assert.Equal(t, exitFailure, code)
			assert.Contains(t, stderr, want)
		}
	}
	code, _, stderr := runWith(t, nil, "serv")
	assert.Equal(t, exitUsage, code, "a mistyped command must not serve")
	assert.Contains(t, stderr, "Did you mean")
}

func TestServeExitsCleanlyOnSIGTERMAndLogsOnlyJSON(t *testing.T) {
	server := testenv.Real(t, testenv.On(testenv.Standalone))
	replica := testenv.NewFleet(t, server, "LOGGER_FORMAT=", "LOGGER_LEVEL=debug").Start()
	server.Kill()
	testenv.Await(t, "go-redis to report a failed dial", func() bool {
		assert.Equal(t, http.StatusServiceUnavailable, replica.Enqueue("a").Status)
		return strings.Contains(replica.Log(), `"from":"go-redis"`)
	})
	replica.Term()
	assert.Zero(t, replica.AwaitExit())
	for line := range strings.Lines(replica.Log()) {
		assert.Regexp(t, `^\{"time":.*\}\n$`, line)
	}
}

func TestTokenPrintsWhatTheServiceAccepts(t *testing.T) {
	env := map[string]string{"JWT_SECRET": testenv.Secret, "JWT_AUDIENCE": "recalc"}
	code, token, _ := runWith(t, env, "token", "--subject", "orders", "--scope", "enqueue:spend,recalc:read", "--ttl", "2h")
	require.Zero(t, code)
	verifier := auth.NewVerifier(auth.Config{Secret: []byte(testenv.Secret), Audience: "recalc"}, nil, slog.Default())
	caller, err := verifier.Verify(strings.TrimSuffix(token, "\n"), time.Now())
	require.NoError(t, err)
	assert.Equal(t, "orders", caller.Subject)
	assert.Equal(t, []bool{true, true, false, false},
		[]bool{caller.May(auth.Read, "any"), caller.May(auth.Enqueue, "spend"), caller.May(auth.Enqueue, "any"), caller.May(auth.Admin, "")})

	for want, flag := range map[string]string{"unknown scope": "--scope=root", "1s or more": "--ttl=0"} {
		code, stdout, stderr := runWith(t, env, "token", flag)
		assert.Equal(t, exitUsage, code)
		assert.Empty(t, stdout)
		assert.Contains(t, stderr, want)
	}
	_, _, stderr := runWith(t, nil, "token")
	assert.Contains(t, stderr, "JWT_SECRET is not set")
}

func TestVersionIsTheLinkersIfItGaveOne(t *testing.T) {
	release = "v9.9.9"
	defer func() { release = "" }()
	for _, arg := range []string{"version", "--version"} {
		_, stdout, _ := runWith(t, nil, arg)
		assert.Regexp(t, `^recalc v9\.9\.9 \(go.+, \w+/\w+\)\n$`, stdout)
	}
}
