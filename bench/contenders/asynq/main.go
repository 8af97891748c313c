// Command asynq does the benchmark's job with hibiken/asynq. It takes recalc's
// settings and serves the same routes.
package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/recalc/recalc/bench/internal/job"
)

const (
	taskType      = "recompute"
	backfillQueue = "low"
	// poolSize lets every caller and handler have a connection, which counts when the store is far.
	poolSize = 128
	// poll replaces defaults of 1 s and 5 s, which would make every value late.
	poll = 100 * time.Millisecond
)

type app struct {
	redis    redis.UniversalClient
	client   *asynq.Client
	products *job.Products
	options  []asynq.Option
	secret   []byte
	misses   singleflight.Group
	limiter  *rate.Limiter // nil without a RATE
}

func main() { log.Fatal(run()) }

func run() error {
	rdb, err := connect(os.Getenv("CACHE_URL"))
	if err != nil {
		return err
	}
	products, err := job.NewProducts()
	if err != nil {
		return err
	}
	window, err := time.ParseDuration(os.Getenv("BATCH_DELAY_SECONDS") + "s")
	if err != nil {
		return err
	}
	a := &app{
		redis: rdb, client: asynq.NewClientFromRedisClient(rdb), products: products, secret: []byte(os.Getenv("JWT_SECRET")),
		// Not TaskID: an archived task would keep its id from ever being queued again.
		options: []asynq.Option{asynq.Unique(time.Hour), asynq.ProcessIn(window), asynq.MaxRetry(10)},
	}
	if os.Getenv("ROLE") != "api" {
		cfg := asynq.Config{Concurrency: job.Concurrency, TaskCheckInterval: poll, DelayedTaskCheckInterval: poll}
		if perSecond, _ := strconv.Atoi(os.Getenv("RATE")); perSecond > 0 {
			a.limiter = rate.NewLimiter(rate.Limit(perSecond), 1)
			cfg.Queues, cfg.StrictPriority = map[string]int{"default": 2, backfillQueue: 1}, true
		}
		server := asynq.NewServerFromRedisClient(rdb, cfg)
		if err := server.Start(a); err != nil {
			return err
		}
	}
	return http.ListenAndServe(job.Addr(), a.routes())
}

func connect(url string) (redis.UniversalClient, error) {
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, err
	}
	return redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs: []string{options.Addr}, IsClusterMode: os.Getenv("CACHE_MODE") == "cluster", PoolSize: poolSize,
	}), nil
}

// ProcessTask implements asynq.Handler.
func (a *app) ProcessTask(ctx context.Context, task *asynq.Task) error {
	if a.limiter != nil {
		if err := a.limiter.Wait(ctx); err != nil {
			return err
		}
	}
	_, err := a.recompute(ctx, string(task.Payload()))
	return err
}

func (a *app) recompute(ctx context.Context, id string) ([]byte, error) {
	value, err := a.products.Compute(ctx, id)
	if err != nil {
		return nil, err
	}
	return value, a.redis.Set(ctx, job.Key(job.Aggregate, id), value, job.TTL).Err()
}

// enqueue adds one task at a time, since asynq has no bulk add.
func (a *app) enqueue(ctx context.Context, ids []string, more ...asynq.Option) (queued int, err error) {
	options := slices.Concat(a.options, more)
	for _, id := range ids {
		_, err := a.client.EnqueueContext(ctx, asynq.NewTask(taskType, []byte(id)), options...)
		if err == nil {
			queued++
		} else if !errors.Is(err, asynq.ErrDuplicateTask) {
			return queued, err
		}
	}
	return queued, nil
}

func (a *app) read(ctx context.Context, id string) ([]byte, error) {
	value, err := a.redis.Get(ctx, job.Key(job.Aggregate, id)).Bytes()
	if err == nil {
		return value, nil
	}
	loaded, err, _ := a.misses.Do(id, func() (any, error) { return a.recompute(context.WithoutCancel(ctx), id) })
	return loaded.([]byte), err
}

// readMany returns the values of ids as a JSON object, after one MGET.
func (a *app) readMany(ctx context.Context, ids []string) ([]byte, error) {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = job.Key(job.Aggregate, id)
	}
	values, err := a.redis.MGet(ctx, keys...).Result()
	if err != nil {
		return nil, err
	}
	object := make([]byte, 0, 200*len(ids))
	for i, value := range values {
		object = append(append(append(object, `,"`...), ids[i]...), `":`...)
		if text, stored := value.(string); stored {
			object = append(object, text...)
		} else if loaded, err := a.read(ctx, ids[i]); err == nil {
			object = append(object, loaded...)
		} else {
			return nil, err
		}
	}
	object[0] = '{'
	return append(object, '}'), nil
}
