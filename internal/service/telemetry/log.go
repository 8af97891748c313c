package telemetry

import (
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/lmittmann/tint"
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
