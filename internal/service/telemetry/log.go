package telemetry

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/lmittmann/tint"
	"github.com/redis/go-redis/v9"
	"golang.org/x/term"
)

// LogFormat is how records are written.
type LogFormat string

// The formats. Automatic is Pretty on a terminal and JSON anywhere else.
const (
	Automatic LogFormat = ""
	Pretty    LogFormat = "pretty"
	JSON      LogFormat = "json"
)

// NewLogger returns a logger that writes to w. Colour is for terminals only.
func NewLogger(w io.Writer, level slog.Level, format LogFormat) *slog.Logger {
	file, isFile := w.(*os.File)
	terminal := isFile && term.IsTerminal(int(file.Fd()))
	if format == JSON || format == Automatic && !terminal {
		return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: readableDurations}))
	}
	return slog.New(tint.NewTextHandler(w, &tint.Options{Level: level, TimeFormat: time.TimeOnly, NoColor: !terminal || os.Getenv("NO_COLOR") != ""}))
}

// readableDurations writes "1.5s" where slog would write a bare count of nanoseconds.
func readableDurations(_ []string, a slog.Attr) slog.Attr {
	if a.Value.Kind() == slog.KindDuration {
		return slog.String(a.Key, a.Value.Duration().String())
	}
	return a
}

// RouteRedisLog sends go-redis's global log to log, at debug level: it has a line
// for every failed dial, while the store logs each outage once. Call it before
// any client is in use.
func RouteRedisLog(log *slog.Logger) { redis.SetLogger(redisLog{log}) }

type redisLog struct{ log *slog.Logger }

func (l redisLog) Printf(ctx context.Context, format string, args ...any) {
	if l.log.Enabled(ctx, slog.LevelDebug) {
		l.log.DebugContext(ctx, "go-redis", "detail", fmt.Sprintf(format, args...))
	}
}
