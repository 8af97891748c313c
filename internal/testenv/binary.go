package testenv

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/require"
)

// Secret is the JWT_SECRET of every replica that a [Fleet] starts.
const Secret = "a-secret-for-tests-only-0123456789abcdef"

// Token signs claims with [Secret]. Unless they say otherwise, its subject is
// "test" and it expires in a day.
func Token(t testing.TB, claims jwt.MapClaims) string {
	t.Helper()
	all := jwt.MapClaims{"sub": "test", "exp": time.Now().Add(24 * time.Hour).Unix()}
	maps.Copy(all, claims)
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, all).SignedString([]byte(Secret))
	require.NoError(t, err)
	return token
}

// AdminToken returns a token that may do everything.
func AdminToken(t testing.TB) string { return Token(t, jwt.MapClaims{"scope": "recalc:admin"}) }

// Root returns the directory of recalc's own module.
func Root(t testing.TB) string {
	t.Helper()
	root, err := findRoot()
	require.NoError(t, err)
	return root
}

var findRoot = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/recalc/recalc").Output()
	return strings.TrimSpace(string(out)), err
})

// Binary returns the path of the recalc program. It is built once for each
// test binary, unless RECALC_TEST_BINARY names one that is ready.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	require.NoError(t, err)
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if ready := os.Getenv("RECALC_TEST_BINARY"); ready != "" {
		return exec.LookPath(ready)
	}
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	j, err := startJanitor()
	if err != nil {
		return "", err
	}
	path := filepath.Join(j.dir, "recalc")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/recalc")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build recalc: %w\n%s", err, out)
	}
	// go test repeats a cached pass unless a file that the test itself looked at
	// has changed, and it does not see what the compiler read.
	return path, filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return err
	})
})
