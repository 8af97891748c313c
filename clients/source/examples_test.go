package source

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/definition"
)

func TestExampleFilesWorkOnTheirAPIs(t *testing.T) {
	examples := map[string]struct{ row, want string }{
		"github":      {`"comments":2,"user":{"login":"ada"}`, `"issues":25,"pullRequests":0,"comments":50,"authors":1`},
		"stripe":      {`"customer":"x","status":"succeeded","amount":100,"currency":"eur"`, `"charges":25,"cents":{"eur":2500}`},
		"django":      {`"total":"19.90"`, `"orders":25,"revenue":497.5,"largest":19.9`},
		"jsonapi":     {`"attributes":{"words":700}`, `"articles":25,"meanWords":700`},
		"odata":       {`"Freight":32.38,"ShipCountry":"France"`, `"freight":{"France":809.5}`},
		"spring":      {`"quantity":4,"site":"north"`, `"units":100,"sites":1`},
		"postgrest":   {`"account":"x","amount":-0.1`, `"balance":-2.5`},
		"json-server": {`"customer":"x","status":"paid","currency":"EUR","total":0.1,"items":2`, `"orders":25,"revenue":{"EUR":2.5},"basket":2`},
	}
	paths, err := filepath.Glob("../../examples/aggregates/*.yaml")
	require.NoError(t, err)
	require.Len(t, paths, len(examples))
	login := serve(t, replying(`{"access_token":"t"}`, "Content-Type", "application/json"))
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".yaml")
		t.Run(name, func(t *testing.T) {
			base := serve(t, func(w http.ResponseWriter, r *http.Request) {
				imitations[name].answer(newTable(25, examples[name].row), w, r)
			})
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			file, err := definition.Parse(path, text, func(name string) (string, bool) {
				return either(name == "TOKEN_URL", login, either(strings.HasSuffix(name, "_URL"), base, "value")), true
			})
			require.NoError(t, err)
			require.Equal(t, base, file.Aggregates[0].Source.URL.Origin())
			c := connect(t, file.Aggregates[0])
			require.Equal(t, `{"id":"x",`+examples[name].want+"}", outcomeOf(t, c, "x"))
		})
	}
}
