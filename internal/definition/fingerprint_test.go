package definition

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheFingerprintCoversWhatDecidesAValueAndNothingElse(t *testing.T) {
	const file = `
service: shop
aggregates:
  spend:
    source:
      url: ${SHOP_URL}/orders?customer={id}&status=${STATUS}&sort_key=date&api_key=one&k=${SHOP_KEY}
      headers: {X-Api-Key: first, Shop-Version: "2026"}
      auth: {bearer: old}
      rows: /data
      rate: 50/s
    ttl: 5m
    fields:
      orders: {op: count, where: {/zip: "10"}}
      rate: {op: sum, of: /total}
`
	const env = "SHOP_URL=https://a.example/v1 STATUS=paid SHOP_KEY=k1"
	fingerprint := func(from, to string) string {
		require.Contains(t, file+env, from)
		variables := strings.Fields(strings.Replace(env, from, to, 1))
		parsed, err := Parse("recalc.yaml", []byte(strings.Replace(file, from, to, 1)), func(name string) (string, bool) {
			for _, v := range variables {
				if value, ok := strings.CutPrefix(v, name+"="); ok {
					return value, true
				}
			}
			return "", false
		})
		require.NoError(t, err, to)
		return parsed.Aggregates[0].Fingerprint
	}
	base := fingerprint("", "")
	for from, to := range map[string]string{
		"https://a.example": "http://b.example:8080", "api_key=one": "api_key=two", "SHOP_KEY=k1": "SHOP_KEY=k2",
		"first": "second", "bearer: old": "bearer: new", "50/s": "5/s", "ttl: 5m": "concurrency: 3 # no ttl",
		"{op: sum, of: /total}": `{of: "/total", op: sum}`, "${STATUS}": "paid",
	} {
		assert.Equal(t, base, fingerprint(from, to), to)
	}
	for from, to := range map[string]string{
		"example/v1": "example/v2", "/orders": "/carts", "STATUS=paid": "STATUS=open", "sort_key=date": "sort_key=total",
		"2026": "2027", "rows: /data": "rows: /items", "op: sum": "op: max", `"10"`: "10", "orders: {": "sales: {",
		"ttl: 5m": "empty: zero",
	} {
		assert.NotEqual(t, base, fingerprint(from, to), to)
	}
}
