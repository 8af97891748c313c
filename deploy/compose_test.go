package deploy_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

// The flags themselves are tried on a real server, from the Kubernetes manifests.
func TestComposeRunsTheSameCacheOnTheSameSecrets(t *testing.T) {
	var compose struct {
		Services map[string]struct {
			Image   string
			Command []string
		}
		Secrets map[string]struct{ File string }
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, "compose.yaml")), &compose))

	cache := build(t, "base").container(t, "Deployment/cache")
	assert.Equal(t, cache.Image, compose.Services["cache"].Image)
	assert.Equal(t, cache.flags("/run/secrets"), compose.Services["cache"].Command)

	dir := copyOf(t, "secrets.sh", "valkey")
	run(t, filepath.Join(dir, "secrets.sh"))
	require.NotEmpty(t, compose.Secrets)
	for _, secret := range compose.Secrets {
		assert.FileExists(t, filepath.Join(dir, secret.File))
	}
}
