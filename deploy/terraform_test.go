package deploy_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

// The provider comes from a local mirror and is mocked, so nothing leaves the machine.
func TestTerraformModule(t *testing.T) {
	testenv.Need(t, "tofu")
	plugins := os.Getenv("RECALC_TEST_TOFU_PLUGINS")
	if plugins == "" && os.Getenv("CI") != "true" {
		t.Skip("set RECALC_TEST_TOFU_PLUGINS to a provider mirror that holds azurerm")
	}
	require.NotEmpty(t, plugins, "RECALC_TEST_TOFU_PLUGINS")

	in := "-chdir=" + filepath.Join(copyOf(t, "terraform/azure-cache"), "azure-cache")
	run(t, "tofu", in, "fmt", "-check", "-recursive")
	run(t, "tofu", in, "init", "-plugin-dir="+plugins)
	assert.Contains(t, run(t, "tofu", in, "test", "-no-color"), "6 passed, 0 failed")
}

func TestAzureGrantsWhatTheACLFileDoes(t *testing.T) {
	policies := regexp.MustCompile(`(?m)^ +(?:write|read) += "(.*)"$`).FindAllStringSubmatch(read(t, "terraform/azure-cache/access.tf"), -1)
	require.Len(t, policies, 2)
	for _, policy := range policies {
		assert.Contains(t, read(t, "valkey/users.acl"), "_* "+policy[1]+"\n")
	}
}
