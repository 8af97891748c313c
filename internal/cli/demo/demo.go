// Package demo shows recalc at work with nothing else installed: the real
// service on an embedded store, over a sample shop that keeps changing.
//
// Everything listens on loopback only, under a secret made for the run. What it
// prints is read back through the service's own API.
package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/internal/service"
	"github.com/recalc/recalc/internal/service/auth"
	"github.com/recalc/recalc/internal/service/config"
)

const (
	window      = 2 * time.Second
	changeEvery = 50 * time.Millisecond
	tokenLife   = 30 * 24 * time.Hour
)

// Config says where the demo listens and writes.
type Config struct {
	// Port is the one to try first.
	Port    uint16
	Version string
	Out     io.Writer
	Logger  *slog.Logger
}

// Run runs the demo until ctx ends.
func Run(ctx context.Context, cfg Config) error {
	shop := newShop()
	shopListener, err := listen(0)
	if err != nil {
		return err
	}
	shopServer := &http.Server{Handler: shop.handler(), ReadTimeout: time.Minute}
	go shopServer.Serve(shopListener) //nolint:errcheck // It returns an error only at Close.
	defer shopServer.Close()

	settings, err := settingsFor("http://" + shopListener.Addr().String())
	if err != nil {
		return err
	}
	token, err := auth.Mint(settings.Auth, "demo", []string{string(auth.Admin)}, tokenLife)
	if err != nil {
		return err
	}
	ln, err := listen(cfg.Port)
	if err != nil {
		if ln, err = listen(0); err != nil {
			return err
		}
		fmt.Fprintf(cfg.Out, "Port %d is taken, so the demo uses another.\n\n", cfg.Port)
	}
	defer ln.Close()
	address := "http://" + ln.Addr().String()
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	client, err := recalc.New(recalc.Config{URL: address, Token: token, Transport: transport})
	if err != nil {
		return err
	}

	fmt.Fprintf(cfg.Out, introduction, address, token, time.Second/changeEvery, window, brokenCustomer)
	parts, running := errgroup.WithContext(ctx)
	parts.Go(func() error { return service.Run(running, settings, ln, cfg.Version, cfg.Logger) })
	parts.Go(func() error {
		if err := newShow(cfg.Out, shop, client).run(running); running.Err() == nil {
			return err
		}
		return nil
	})
	return parts.Wait()
}

//go:embed demo.yaml
var aggregates []byte

// settingsFor loads the settings as "recalc serve" would, from a file that lasts only that long.
func settingsFor(shopURL string) (*config.Config, error) {
	dir, err := os.MkdirTemp("", "recalc-demo")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	env := map[string]string{
		"RECALC_CONFIG":       filepath.Join(dir, "demo.yaml"),
		"SHOP_URL":            shopURL,
		"JWT_SECRET":          rand.Text() + rand.Text(),
		"BATCH_DELAY_SECONDS": fmt.Sprint(window.Seconds()),
	}
	if err := os.WriteFile(env["RECALC_CONFIG"], aggregates, 0o600); err != nil {
		return nil, err
	}
	return config.Load(config.EnvOf(env))
}

func listen(port uint16) (net.Listener, error) {
	return net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", port))
}

const introduction = `recalc is running at %[1]s on an embedded store. Ctrl-C stops it.

Open the dashboard:

  %[1]s/ui/#token=%[2]s

Or paste these into another terminal:

  export RECALC_URL=%[1]s RECALC_TOKEN=%[2]s
  curl -sS -w '\n' -H "Authorization: Bearer $RECALC_TOKEN" "$RECALC_URL/v1/category-stats/widgets"
  curl -sS -w '\n' -H "Authorization: Bearer $RECALC_TOKEN" "$RECALC_URL/v1/recalculations" -d '{"categoryIds":["widgets","books"]}'
  curl -sS -w '\n' -H "Authorization: Bearer $RECALC_TOKEN" "$RECALC_URL/v1/aggregates/customerSpend/values/cus_1"
  curl -sS -w '\n' -H "Authorization: Bearer $RECALC_TOKEN" "$RECALC_URL/v1/queues/customerSpend/dead"

With those two variables set, "recalc status" and the other commands work too.

A sample shop now changes %[3]d products a second and reports each change. recalc
gathers the reports for %[4]s, then asks the shop once for each category that changed.
The shop also takes orders; one of %[5]s's is malformed, so that id ends as dead.

`
