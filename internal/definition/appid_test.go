package definition_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/definition"
)

func TestAFileCanHoldItsKeysToAnAppIDPrefix(t *testing.T) {
	parse := func(top string) error {
		const aggregates = "\napp_id_prefix: fluxx-\naggregates: {a: {source: {url: 'http://shop/{id}'}, fields: {n: {op: count}}}}"
		_, err := definition.Parse("recalc.yaml", []byte(top+aggregates), func(string) (string, bool) { return "", false })
		return err
	}
	require.NoError(t, parse("service: fluxx-intake\nkeys: versioned"))
	for top, want := range map[string]string{
		"service: fluxx-intake":                                                "keys: versioned",
		"service: fluxx-Intake\nkeys: versioned":                               "has capitals",
		"service: intake\nkeys: versioned":                                     `must be "fluxx-" followed by`,
		"service: fluxx-fd394f62-da0e-46f0-977c-65ad2c0c2aee\nkeys: versioned": "holds a GUID",
	} {
		require.ErrorContains(t, parse(top), want)
	}
}
