// Command estate runs a users service, a products service and recalc around one
// shared cache, and logs what each read and write does to it.
//
//	go run ./examples/estate                        an embedded store
//	go run ./examples/estate -server redis-server   a real one, with an ACL for each service
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/recalc/recalc/examples/estate/kinds"
	"github.com/recalc/recalc/internal/service/telemetry"
)

const tour = `The estate is up. In another terminal, try each of these twice:

  curl '%[2]s/v1/products/1/owner'          # a consumer's read
  curl '%[2]s/v1/products?category=widgets' # a list
  curl '%[2]s/v1/products?expandOwner=true' # a composite
  curl '%[2]s/v1/categories/widgets/stats'  # a value that recalc keeps

Then change something, and read them again:

  curl -X PUT %[2]s/v1/products/1 -d '{"category":"gadgets","price":3,"stock":7,"ownerId":"1"}'
  curl -X PUT %[1]s/v1/users/1 -d '{"name":"Grace"}'
  curl -H 'Cache-Control: no-cache' '%[2]s/v1/products?expandOwner=true'

`

func main() {
	program := flag.String("server", "", "a Redis 7 or Valkey `program` to start in place of the embedded store")
	port := flag.Int("port", 4001, "the first of three ports: users, products, recalc")
	flag.Parse()
	if err := run(*program, *port); err != nil {
		fmt.Fprintln(os.Stderr, "estate:", err)
		os.Exit(1)
	}
}

func run(program string, port int) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	e := &estate{listeners: map[string]net.Listener{}, log: telemetry.NewLogger(os.Stderr, slog.LevelDebug, telemetry.Pretty)}
	slog.SetDefault(e.log)
	for i, service := range []string{kinds.UsersService, kinds.ProductsService, kinds.RecalcService} {
		if e.listeners[service], err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port+i)); err != nil {
			return fmt.Errorf("%w; choose another -port", err)
		}
	}

	var stopStore func()
	if program == "" {
		e.storeURLs, stopStore, err = startEmbedded()
	} else {
		e.storeURLs, stopStore, err = startServer(program)
	}
	if err != nil {
		return err
	}
	defer stopStore()
	fmt.Printf(tour, e.url(kinds.UsersService), e.url(kinds.ProductsService))
	return e.run(ctx)
}
