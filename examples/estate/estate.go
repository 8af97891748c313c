package main

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/sync/errgroup"

	"github.com/recalc/recalc/cache"
	"github.com/recalc/recalc/clients/recalc"
	"github.com/recalc/recalc/clients/store"
	"github.com/recalc/recalc/examples/estate/kinds"
	"github.com/recalc/recalc/examples/estate/products"
	"github.com/recalc/recalc/examples/estate/users"
	"github.com/recalc/recalc/internal/cli/acl"
	"github.com/recalc/recalc/internal/service"
	"github.com/recalc/recalc/internal/service/config"
)

// logins gives each service its own keys, and a consumer only what it consumes.
func logins() []acl.User {
	login := func(service string, reads ...cache.Namespace) acl.User {
		return acl.User{Name: service, Password: rand.Text(), Owns: []cache.Namespace{{Service: service}}, Reads: reads}
	}
	return []acl.User{
		login(kinds.UsersService),
		login(kinds.ProductsService, kinds.Users.Namespace(), kinds.CategoryStats.Namespace()),
		login(kinds.RecalcService),
	}
}

// storeURLs returns each service's way into the server at addr.
func storeURLs(addr string, logins []acl.User) map[string]string {
	urls := map[string]string{}
	for _, l := range logins {
		urls[l.Name] = (&url.URL{Scheme: "redis", User: url.UserPassword(l.Name, l.Password), Host: addr}).String()
	}
	return urls
}

// estate is three services in one process. They share nothing but the store and HTTP.
type estate struct {
	// storeURLs and listeners are by service.
	storeURLs map[string]string
	listeners map[string]net.Listener
	timeout   time.Duration // of a store command
	log       *slog.Logger
}

func (e *estate) url(service string) string { return "http://" + e.listeners[service].Addr().String() }

// run serves until ctx ends.
func (e *estate) run(ctx context.Context) error {
	secret := rand.Text() + rand.Text()
	services, ctx := errgroup.WithContext(ctx)
	services.Go(func() error { return e.runUsers(ctx) })
	services.Go(func() error { return e.runProducts(ctx, secret) })
	services.Go(func() error { return e.runRecalc(ctx, secret) })
	return services.Wait()
}

func (e *estate) runUsers(ctx context.Context) error {
	return e.withCache(kinds.UsersService, func(c *cache.Cache) error {
		handler, err := users.New(c)
		if err != nil {
			return err
		}
		return serve(ctx, e.listeners[kinds.UsersService], handler)
	})
}

func (e *estate) runProducts(ctx context.Context, secret string) error {
	operator, err := recalc.New(recalc.Config{
		URL: e.url(kinds.RecalcService), Transport: cache.Transport(nil), RetryFor: recalc.NoRetry,
		TokenSource: func(context.Context) (string, error) {
			claims := jwt.MapClaims{"sub": kinds.ProductsService, "type": "service", "exp": time.Now().Add(time.Minute).Unix()}
			return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
		},
	})
	if err != nil {
		return err
	}
	return e.withCache(kinds.ProductsService, func(c *cache.Cache) error {
		s, err := products.New(c, e.url(kinds.UsersService), operator)
		if err != nil {
			return err
		}
		go s.Outbox.Run(ctx)
		return serve(ctx, e.listeners[kinds.ProductsService], s)
	})
}

// runRecalc is what `recalc serve` does with these settings.
func (e *estate) runRecalc(ctx context.Context, secret string) error {
	settings := map[string]string{
		"CACHE_URL": e.storeURLs[kinds.RecalcService], "JWT_SECRET": secret,
		"PRODUCTS_SERVICE_URL": e.url(kinds.ProductsService), "BATCH_DELAY_SECONDS": "0.2",
	}
	cfg, err := config.Load(config.EnvOf(settings))
	if err != nil {
		return err
	}
	cfg.Cache.Timeout = e.timeout
	return service.Run(ctx, cfg, e.listeners[kinds.RecalcService], "example", e.log)
}

// withCache shows the order of a shutdown: the requests, the cache, the store.
func (e *estate) withCache(service string, run func(*cache.Cache) error) error {
	log := e.log.With("service", service)
	st, err := store.New(store.Config{URL: e.storeURLs[service], Timeout: e.timeout, Logger: log})
	if err != nil {
		return err
	}
	defer st.Close()
	c, err := cache.New(cache.Config{Service: service, Store: st, Logger: log})
	if err != nil {
		return err
	}
	return errors.Join(run(c), c.Close())
}

func serve(ctx context.Context, ln net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 5 * time.Second}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(ln) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx))
	}
}
