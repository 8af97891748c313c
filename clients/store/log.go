package store

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"
)

// go-redis has one logger for the whole process, which prints to stderr. It is
// replaced before main runs, so that a program's own redis.SetLogger still wins.
func init() { redis.SetLogger(&driverLog) }

var driverLog redisLog

// redisLog passes go-redis's messages to the Logger of the newest Store.
type redisLog struct {
	to    atomic.Pointer[slog.Logger]
	kinds sync.Map // format -> *rate.Sometimes
}

// Printf logs each kind of message once a minute, and its repeats for debugging
// only, since an outage makes one for every attempt to connect.
func (l *redisLog) Printf(ctx context.Context, format string, args ...any) {
	log, level := l.to.Load(), slog.LevelDebug
	if log == nil {
		log = slog.Default()
	}
	kind, _ := l.kinds.LoadOrStore(format, &rate.Sometimes{Interval: time.Minute})
	kind.(*rate.Sometimes).Do(func() { level = slog.LevelInfo })
	log.Log(ctx, level, fmt.Sprintf(format, args...), "from", "go-redis")
}

func (l *redisLog) sendTo(log *slog.Logger) {
	l.to.Store(log)
	l.kinds.Clear()
}
