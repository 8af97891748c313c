package config

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc"
	"github.com/recalc/recalc/internal/builtin"
	"github.com/recalc/recalc/internal/keys"
)

const billing = `service: billing
aggregates:
  spend:
    source: {url: "http://127.0.0.1:1/orders?customer={id}", auth: {bearer: "${ORDERS_TOKEN}"}}
    fields: {orders: {op: count}}
    ttl: 1m
    batch_delay: 0s
    max_queue_size: 7`

const ownCategories = `
  categoryStats:
    source: {url: "${PRODUCTS_SERVICE_URL}/v2?category={id}"}
    fields: {n: {op: count}}`

func TestAFileReplacesTheBuiltInAggregate(t *testing.T) {
	for how, text := range asSaved(t, billing) {
		cfg := mustLoad(t, "RECALC_CONFIG="+save(t, text), "ORDERS_TOKEN_FILE="+save(t, "t0ken\r\n"), "CACHE_TTL=9", "CONCURRENCY=3")
		require.Len(t, cfg.Aggregates, 1, how)
		spend := cfg.Aggregates[0]
		assert.Equal(t, "t0ken", spend.Source.Auth.Bearer)
		assert.Equal(t, "billing", cfg.Deployment)
		assert.Equal(t, recalc.Config{
			Service: "billing", Name: "spend", IDs: keys.Text, TTL: time.Minute, BatchDelay: recalc.NoDelay, LockTTL: 10 * time.Second,
			BulkSize: 1, Concurrency: 3, MaxQueueSize: 7, MaxAttempts: 10, Reconcile: "@every 30s", Revision: spend.Fingerprint,
		}, spend.Settings, "the file's limits win, and the environment's fill in")
		assert.Equal(t, "billing_queue_spend", spend.Keys().Of(keys.Queue))
	}
}

func TestMaterializeNeedsASweepAndHasATTLOfItsOwn(t *testing.T) {
	const file = `
service: shop
aggregates:
  stock:
    source: {url: "http://127.0.0.1/products?category={id}"}
    fields: {products: {op: count}}
    materialize: true
`
	_, err := load("RECALC_CONFIG=" + save(t, file))
	require.ErrorContains(t, err, "materialize: needs a sweep")

	swept := file + "    sweep: {url: http://127.0.0.1/categories}\n"
	settings := mustLoad(t, "RECALC_CONFIG="+save(t, swept), "CACHE_TTL=9").Aggregates[0].Settings
	assert.True(t, settings.Materialize)
	assert.Equal(t, 24*time.Hour, settings.TTL)

	_, err = load("RECALC_CONFIG=" + save(t, strings.Replace(swept, "op: count", "op: count, where: {/at: {gte: now-30d}}", 1)))
	assert.ErrorContains(t, err, "as ttl: 1h")
}

func TestAFilesCategoryStatsKeepsTheBuiltInKeys(t *testing.T) {
	cfg := mustLoad(t, "RECALC_CONFIG="+save(t, billing+ownCategories), "ORDERS_TOKEN=t")
	assert.Equal(t, []string{"billing", "products-sync-service"}, cfg.Services())
	assert.True(t, cfg.Aggregates[1].Settings.Sole)
	assert.Equal(t, "products-sync-service_queue", cfg.Aggregates[1].Keys().Of(keys.Queue))
}

func TestTheSecretIsNeededOnlyWhereItIsUsed(t *testing.T) {
	settings := []string{redisURL, "JWT_SECRET=", "RECALC_CONFIG=" + save(t, billing), "ORDERS_TOKEN=t"}
	_, err := load(settings...)
	assert.ErrorContains(t, err, "it or JWT_JWKS_URL verifies callers")
	mustLoad(t, append(settings, "ROLE=worker")...)
	mustLoad(t, append(settings, "JWT_JWKS_URL=https://127.0.0.1/keys", "JWT_ISSUER=i", "JWT_AUDIENCE=a")...)
}

func TestAFilesFaultsAreListedWithTheOthers(t *testing.T) {
	_, err := load("RECALC_CONFIG="+save(t, billing), "PORT=x")
	assert.ErrorContains(t, err, "ORDERS_TOKEN")
	assert.ErrorContains(t, err, "PORT")

	_, err = load("RECALC_CONFIG=" + save(t, "service: s\naggregates:"+ownCategories+"\n    max_stale: 2s"))
	assert.ErrorContains(t, err, "max_stale of categoryStats must exceed BATCH_DELAY_SECONDS")
}

func TestAQuotaGivesItsAggregatesOneRate(t *testing.T) {
	file := strings.ReplaceAll("quotas: {shop: 600/m}\n"+billing+ownCategories, "{url:", "{quota: shop, url:")
	_, err := load("RECALC_CONFIG="+save(t, file), "ORDERS_TOKEN=t")
	require.ErrorContains(t, err, "categoryStats keeps the keys of products-sync-service, so it cannot share the quota shop with spend")

	cfg := mustLoad(t, "RECALC_CONFIG="+save(t, strings.Replace(file, builtin.Name, "stock", 1)), "ORDERS_TOKEN=t")
	require.Len(t, cfg.Aggregates, 2)
	for _, a := range cfg.Aggregates {
		assert.Equal(t, "shop", a.Settings.Quota)
		assert.Equal(t, 10.0, a.Settings.Rate)
	}
}
