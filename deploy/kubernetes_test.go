package deploy_test

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"
)

// object has the fields that the tests look at, of every kind of manifest.
type object struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		Replicas *int
		Strategy struct{ Type string }
		Template struct{ Spec pod }
		Triggers []struct{ Metadata struct{ Query string } }
	}
}

type pod struct {
	SecurityContext struct {
		RunAsNonRoot bool `yaml:"runAsNonRoot"`
	} `yaml:"securityContext"`
	Containers []container
}

type container struct {
	Image   string
	Args    []string
	Env     []struct{ Name, Value string }
	EnvFrom []struct {
		ConfigMapRef struct{ Name string } `yaml:"configMapRef"`
	} `yaml:"envFrom"`
	Resources       struct{ Requests, Limits map[string]string }
	SecurityContext struct {
		ReadOnly bool `yaml:"readOnlyRootFilesystem"`
	} `yaml:"securityContext"`
	Liveness  probe `yaml:"livenessProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Mounts    []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
}

type probe struct {
	HTTPGet struct{ Path string } `yaml:"httpGet"`
}

// manifests are what kustomize builds, by KIND/NAME.
type manifests map[string]object

func build(t *testing.T, dir string) manifests {
	t.Helper()
	built := manifests{}
	decoder := yaml.NewDecoder(strings.NewReader(run(t, "kustomize", "build", filepath.Join("kubernetes", dir))))
	for {
		var o object
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return built
		}
		require.NoError(t, err)
		built[o.Kind+"/"+o.Metadata.Name] = o
	}
}

func (m manifests) container(t *testing.T, workload string) container {
	t.Helper()
	containers := m[workload].Spec.Template.Spec.Containers
	require.Lenf(t, containers, 1, "containers of %s", workload)
	return containers[0]
}

// mounted rewrites a path in the container to one in dir, which stands for a volume.
func (c container) mounted(text, volume, dir string) string {
	for _, mount := range c.Mounts {
		if mount.Name == volume {
			text = strings.Replace(text, mount.Path, dir, 1)
		}
	}
	return text
}

func TestEveryKustomizationBuildsConfinedPods(t *testing.T) {
	for dir, pods := range map[string]int{"base/recalc": 1, "base": 2, "overlays/durable-queue": 3, "overlays/keda": 2} {
		t.Run(dir, func(t *testing.T) {
			built := build(t, dir)
			assert.Contains(t, built, "PodDisruptionBudget/recalc")
			for name, o := range built {
				assert.NotEqual(t, "Secret", o.Kind, "secrets are only referred to")
				for _, c := range o.Spec.Template.Spec.Containers {
					pods--
					assert.True(t, o.Spec.Template.Spec.SecurityContext.RunAsNonRoot, name)
					assert.True(t, c.SecurityContext.ReadOnly, name)
					assert.NotEmpty(t, c.Resources.Limits["memory"], name)
					assert.Contains(t, built, "Service/"+o.Metadata.Name)
				}
			}
			assert.Zero(t, pods)
		})
	}
}

func TestTheCacheIsOneServerThatIsNotEvicted(t *testing.T) {
	built := build(t, "base")
	assert.Equal(t, new(1), built["Deployment/cache"].Spec.Replicas)
	assert.Equal(t, "Recreate", built["Deployment/cache"].Spec.Strategy.Type)
	resources := built.container(t, "Deployment/cache").Resources
	assert.Equal(t, resources.Limits["memory"], resources.Requests["memory"])
}

func TestKEDAAloneSetsTheReplicas(t *testing.T) {
	built := build(t, "overlays/keda")
	require.Contains(t, built, "ScaledObject/recalc")
	assert.Nil(t, built["Deployment/recalc"].Spec.Replicas)
}
