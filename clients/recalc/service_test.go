package recalc_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/builtin"
	"github.com/recalc/recalc/internal/service"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
	"github.com/recalc/recalc/internal/testenv"
	"github.com/recalc/recalc/status"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// startService runs the real service on its embedded store, with a window that
// never ends. Only the category "widgets" has products.
func startService() (url, token string, stop func()) {
	products := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rows := map[string]string{"widgets": `{"price":9.99,"stock":4},{"price":5,"stock":1}`}
		fmt.Fprintf(w, `{"data":[%s],"error":null}`, rows[r.FormValue("category")])
	}))
	env := map[string]string{
		"JWT_SECRET": testenv.Secret, "PRODUCTS_SERVICE_URL": products.URL, "BATCH_DELAY_SECONDS": "3600", "CACHE_COMMAND_TIMEOUT_MS": "30000",
	}
	cfg := must(config.Load(config.EnvOf(env)))
	ln := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- service.Run(ctx, cfg, ln, "test", slog.New(slog.DiscardHandler)) }()
	return "http://" + ln.Addr().String(), must(auth.Mint(cfg.Auth, "test", []string{string(auth.Admin)}, time.Hour)), func() {
		cancel()
		must(0, <-ended)
		products.Close()
	}
}

func TestEveryCallWorksOnTheRealService(t *testing.T) {
	url, token, stop := startService()
	defer stop()
	c, ctx := must(recalc.New(recalc.Config{URL: url, Token: token})), t.Context()
	const name = builtin.Name

	require.NoError(t, c.Ready(ctx))
	assert.Equal(t, "memory", must(c.Health(ctx)).Cache.Store)
	assert.Contains(t, string(must(c.Metrics(ctx))), "recalc_build_info")
	assert.Contains(t, string(must(c.OpenAPI(ctx))), `"openapi"`)
	assert.Equal(t, 2, must(c.CategoryStats(ctx, "widgets")).ProductCount)
	assert.Contains(t, string(must(c.Get(ctx, name, "widgets"))), `"totalStock":5`)

	require.NoError(t, c.Pause(ctx, name))
	assert.True(t, must(c.Queue(ctx, name)).Paused)
	require.NoError(t, c.Resume(ctx, name))
	assert.Equal(t, 150, must(c.EnqueueCategories(ctx, testenv.IDs("c", 150)...)).Queued)
	assert.Equal(t, 150, must(c.Queues(ctx))[0].Pending)
	assert.NotEmpty(t, must(c.IDs(ctx, name, status.Pending, "", 10)).IDs)
	assert.Equal(t, status.Pending, must(c.Inspect(ctx, name, "c-1")).State)

	assert.Empty(t, must(c.Dead(ctx, name, "", 0)).IDs)
	assert.Zero(t, must(c.RetryDead(ctx, name, testenv.IDs("c", 1001)...)))
	assert.Zero(t, must(c.DropDead(ctx, name, testenv.IDs("c", 1001)...)))
	assert.Zero(t, must(c.RetryAllDead(ctx, name)))
	assert.Zero(t, must(c.DropAllDead(ctx, name)))

	assert.Equal(t, 3, *must(c.Override(ctx, name, status.Settings{Concurrency: new(3)})).Effective.Concurrency)
	assert.Equal(t, 3, *must(c.Tuning(ctx, name)).Overrides.Concurrency)
	assert.Zero(t, must(c.ClearOverrides(ctx, name)).Overrides)
	assert.Equal(t, status.BadRequest, recalc.CodeOf(c.Sweep(ctx, name)))
	assert.Zero(t, must(c.HandBack(ctx, name)))
}
