package guides

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/internal/testenv"
)

func TestTheFileForStripe(t *testing.T) {
	g := openShellGuide(t, "saas-webhooks.md")
	charge := func(id, status string, captured int) string {
		return fmt.Sprintf(`{"id":%q,"object":"charge","customer":"cus_ada","status":%q,"captured":%t,"amount_captured":%d,"amount_refunded":0,"currency":"eur","created":%d}`,
			id, status, captured > 0, captured, time.Now().Unix()-3600)
	}
	pages := map[string]string{
		"":     `[` + charge("ch_4", "succeeded", 0) + "," + charge("ch_3", "succeeded", 5000) + `],"has_more":true`,
		"ch_3": `[` + charge("ch_2", "pending", 900) + "," + charge("ch_1", "succeeded", 2500) + `],"has_more":false`,
	}
	stripe := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"object":"list","url":"/v1/charges","data":%s}`, pages[r.URL.Query().Get("starting_after")])
	}))
	defer stripe.Close()
	try := func(args ...string) string {
		command := exec.CommandContext(t.Context(), testenv.Binary(t), append([]string{"try"}, args...)...)
		command.Env = []string{"RECALC_CONFIG=" + g.save(t, "yaml", "recalc.yaml"), "STRIPE_URL=" + stripe.URL, "STRIPE_KEY=sk_test_1", "STRIPE_WEBHOOK_SECRET=whsec_1"}
		out, err := command.Output()
		require.NoError(t, err)
		return string(out)
	}

	value, _, found := strings.Cut(try("customerSpend", "cus_ada"), `"computedAt"`)
	require.True(t, found)
	require.Contains(t, g.blocks("console"), "$ recalc try customerSpend cus_ada\n"+value)

	event := filepath.Join(g.dir, "event.json")
	require.NoError(t, os.WriteFile(event, []byte(`{"object":"event","type":"charge.refunded","data":{"object":`+charge("ch_3", "succeeded", 5000)+`}}`), 0o600))
	require.Equal(t, "cus_ada\n", try("--event", event, "customerSpend"))
}
