package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/definition"
	"github.com/recalc/recalc/internal/testenv"
)

const shopFile = `service: shop
aggregates:
  spend:
    source: {url: "${SHOP}/orders?of={id}&k=${KEY:-hunter2}", rows: /data, paging: {next: /next}}
    fields: {total: {op: sum, of: /total}}
    sweep: {url: "${SHOP}/customers"}
`

// newShop serves shopFile's source, and returns its URL and the file's path.
func newShop(t *testing.T) (url, path string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, map[string]string{
			"/ordersada": `{"data":[{"total":0.1},{"total":0.2}],"next":"/more"}`,
			"/more":      `{"data":[{"total":4}]}`,
			"/ordersbo":  `{"data":[]}`,
			"/orderscy":  `{"data":[{"total":1}],"has_more":true}`,
			"/customers": `["ada","not {an} id","bo"]`,
		}[r.URL.Path+r.URL.Query().Get("of")])
	}))
	t.Cleanup(server.Close)
	path = filepath.Join(t.TempDir(), "shop.yaml")
	require.NoError(t, os.WriteFile(path, []byte(shopFile), 0o600))
	return server.URL, path
}

func TestCheckAndTry(t *testing.T) {
	url, path := newShop(t)
	o := &operator{t: t}
	o.expect("check "+path, exitFailure, "shop.yaml:4: aggregates.spend.source.url: the variable SHOP is not set")
	o.expect("check", exitFailure, "set JWT_SECRET")
	require.Equal(t, definition.Schema, o.expect("check --schema", 0))

	o.env = map[string]string{"SHOP": url, "KEY": "s3cr3t", "RECALC_CONFIG": path}
	o.expect("check", 0, "shop_spend_<id>", "No faults")
	shown := o.expect("try spend ada", 0, "/orders?of=ada&k=***  200  2 rows", "/***  200  1 row,", "3 rows in 2 calls", `{"id":"ada","total":4.3,`)
	require.NotContains(t, shown, "s3cr3t")
	o.expect("try spend bo", 0, "absent\nnull\n")
	o.expect("try spend cy", exitFailure, "the reply is partial")
	o.expect("try spend a/../b", exitUsage, "a/../b")
	o.expect("try spent ada", exitUsage, "this one has spend")
	o.expect("try --sweep spend", 0, `"not {an} id"`, "\nada\nbo\n")
}

// The variables are read once in a process, so this takes one of its own.
func TestSourcesAreCalledThroughTheProxy(t *testing.T) {
	proxy, path := newShop(t)
	cmd := exec.CommandContext(t.Context(), testenv.Binary(t), "try", "--config", path, "spend", "ada")
	cmd.Env = []string{"SHOP=http://shop.invalid", "HTTP_PROXY=" + proxy}
	value, err := cmd.Output()
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(string(value), `{"id":"ada","total":4.3,`), "%s", value)
}
