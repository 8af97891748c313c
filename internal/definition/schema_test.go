package definition

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/recalc/recalc/internal/jsonpick"
)

func validator(t *testing.T) func(text string) error {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(Schema))
	require.NoError(t, err)
	compiler := jsonschema.NewCompiler()
	require.NoError(t, compiler.AddResource("schema.json", document))
	schema := compiler.MustCompile("schema.json")
	return func(text string) error {
		var value any
		require.NoError(t, yaml.Unmarshal([]byte(text), &value), text)
		return schema.Validate(value)
	}
}

func TestTheSchemaRefusesWhatTheParserDoes(t *testing.T) {
	validate := validator(t)
	require.NoError(t, validate(fullFile))
	for text := range shapeFaults {
		require.Error(t, validate(text), text)
	}
}

// The parser lists a mapping's keys when it meets an unknown one.
func TestTheSchemaHasTheParsersKeys(t *testing.T) {
	const paging, auth = "/definitions/paging/anyOf/1", "/definitions/auth/anyOf/1"
	places := map[Pointer]string{
		"":                         "x: 1",
		"/definitions/aggregate":   withLine("x: 1"),
		"/definitions/field":       withFields("n: {x: 1}"),
		"/definitions/comparisons": withFields("n: {op: count, where: {/v: {x: 1}}}"),
		"/definitions/webhook":     withLine("webhook: {x: 1}"),
		"/definitions/querySource": withQuery(", x: 1"),
		"/definitions/querySource/properties/bulk": withQuery(", bulk: {x: 1}"),
		"/definitions/querySweep":                  withQuery("", "sweep: {x: 1}"),
		"/definitions/rule/anyOf/1":                withQuery("", "watch: {t: {x: 1}}"),
		"/definitions/sweep":                       withLine("sweep: {x: 1}"),
		"/definitions/source":                      withSource("x: 1"),
		"/definitions/source/properties/bulk":      withSource("bulk: {x: 1}"),
		paging:                                     withSource("paging: {x: 1}"),
		paging + "/properties/next/anyOf/1":        withSource("paging: {next: {x: 1}}"),
		"/definitions/reply/anyOf/1":               withSource("throttled_on: {x: 1}"),
		paging + "/properties/cursor":              withSource("paging: {cursor: {x: 1}}"),
		paging + "/properties/page":                withSource("paging: {page: {x: 1}}"),
		paging + "/properties/offset":              withSource("paging: {offset: {x: 1}}"),
		auth:                                       withSource("auth: {x: 1}"),
		auth + "/properties/service-jwt":           withSource("auth: {service-jwt: {x: 1}}"),
		auth + "/properties/basic":                 withSource("auth: {basic: {x: 1}}"),
		auth + "/properties/oauth2":                withSource("auth: {oauth2: {x: 1}}"),
	}
	require.Len(t, places, strings.Count(Schema, `"additionalProperties": false`))
	docs := read(t, "../../docs/aggregates.md") + read(t, "../../docs/sources.md") + read(t, "../../docs/webhooks.md") + read(t, "../../docs/postgres.md")
	for pointer, text := range places {
		_, err := parse(text)
		require.Error(t, err)
		keys := strings.Split(regexp.MustCompile(`the keys here are (.*)`).FindStringSubmatch(err.Error())[1], ", ")
		var properties map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(jsonpick.Find([]byte(Schema), pointer+"/properties"), &properties))
		require.ElementsMatch(t, keys, slices.Collect(maps.Keys(properties)), pointer)
		for _, key := range keys {
			require.True(t, strings.Contains(docs, "`"+key+"`") || strings.Contains(docs, key+": "), "%s is not in the docs", key)
		}
	}
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestEveryExampleLoads(t *testing.T) {
	examples := map[string][]string{}
	for _, pattern := range []string{"../../examples/aggregates/*.yaml", "../../examples/postgres/recalc.yaml", "../../README.md", "../../docs/*.md", "../../docs/guides/*.md"} {
		paths, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, path := range paths {
			if filepath.Ext(path) == ".yaml" {
				examples[path] = []string{read(t, path)}
				continue
			}
			for _, block := range regexp.MustCompile("(?s)```ya?ml\n(.*?)```").FindAllStringSubmatch(read(t, path), -1) {
				if text := wholeFile(block[1]); text != "" {
					examples[path] = append(examples[path], text)
				}
			}
		}
	}
	for _, path := range []string{"../../docs/aggregates.md", "../../docs/sources.md"} {
		require.Len(t, examples[path], strings.Count(read(t, path), "```yaml"), path)
	}
	validate := validator(t)
	for path, texts := range examples {
		for _, text := range texts {
			_, err := Parse(path, []byte(text), func(name string) (string, bool) {
				if name == "DATABASE_URL" {
					return "postgres://db.example/shop", true
				}
				return "https://shop.example", true
			})
			require.NoError(t, err, text)
			require.NoError(t, validate(text), text)
		}
	}
}

// wholeFile completes a part of an aggregate. For YAML of another kind it returns "".
func wholeFile(block string) string {
	has := func(key string) bool { return strings.Contains("\n"+block, "\n"+key+":") }
	switch {
	case has("aggregates") && has("service"):
		return block
	case has("aggregates"):
		return "service: s\n" + block
	case !has("source") && !has("fields") && !has("sweep") && !has("webhook"):
		return ""
	}
	if !has("source") {
		block += "source: {url: 'https://shop.example/{id}'}\n"
	}
	if !has("fields") {
		block += "fields: raw\n"
	}
	return "service: s\naggregates:\n  a:" + strings.ReplaceAll("\n"+block, "\n", "\n    ")
}
