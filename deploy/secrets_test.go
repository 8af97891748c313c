package deploy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// newSecrets runs secrets.sh and returns its directory. The JWT secret is the one that tests sign with.
func newSecrets(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	write(t, testenv.Secret, dir, "jwt-secret")
	run(t, "./secrets.sh", dir)
	return dir
}

func TestTheACLFileHasTheLinesThatRecalcPrints(t *testing.T) {
	secrets := newSecrets(t)
	lines := strings.SplitAfter(read(t, secrets, "users.acl"), "\n")
	for user, args := range map[string]string{
		"recalc":           "recalc --user recalc",
		"users-service":    "owner users-service",
		"products-service": "owner products-service --reads users-service_user",
		"storefront":       "consumer storefront --reads products-sync-service_categoryStats",
	} {
		command := append(strings.Fields("acl "+args), "--password-file", filepath.Join(secrets, user+".password"))
		assert.Contains(t, lines, run(t, testenv.Binary(t), command...))
	}
}

func TestAddingAUserKeepsTheOtherSecrets(t *testing.T) {
	dir := copyOf(t, "secrets.sh", "valkey")
	script, secrets := filepath.Join(dir, "secrets.sh"), filepath.Join(dir, "secrets")
	run(t, script)
	acl, url, jwt := read(t, secrets, "users.acl"), read(t, secrets, "cache-url"), read(t, secrets, "jwt-secret")

	// As an editor on Windows may save it: a byte-order mark, CRLF, a blank line and no final line break.
	edited := "\ufeff" + read(t, "valkey/users.acl") + "\nuser reports on #<sha256> ~billing_* +@read"
	write(t, strings.ReplaceAll(edited, "\n", "\r\n"), dir, "valkey/users.acl")
	run(t, script)

	added, kept := strings.CutPrefix(read(t, secrets, "users.acl"), acl)
	assert.True(t, kept)
	assert.Regexp(t, `^user reports on #[0-9a-f]{64} ~billing_\* \+@read\n$`, added)
	assert.Equal(t, url, read(t, secrets, "cache-url"))
	assert.Equal(t, jwt, read(t, secrets, "jwt-secret"))
	info, err := os.Stat(secrets)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
}

func TestAPasswordThatWouldBreakItsURLIsRefused(t *testing.T) {
	secrets := newSecrets(t)
	acl := read(t, secrets, "users.acl")
	write(t, "p@ss/word", secrets, "recalc.password")

	out, err := exec.Command("./secrets.sh", secrets).CombinedOutput()
	require.Error(t, err)
	assert.Contains(t, string(out), "recalc.password goes into a URL")
	assert.Equal(t, acl, read(t, secrets, "users.acl"))
}
