package cli

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/pflag"
	"k8s.io/klog/v2"
)

// logging holds the flags that shape the log.
type logging struct{ level, format string }

func (l *logging) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&l.level, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&l.format, "log-format", "text", "text or json")
}

// logger returns the log, and sends client-go's and the standard logger's there too.
// Both formats escape control characters.
func (l *logging) logger(out io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(l.level)); err != nil {
		return nil, fmt.Errorf("--log-level: %q is not debug, info, warn or error", l.level)
	}
	handler := func(level slog.Level) slog.Handler {
		if l.format == "json" {
			return slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level})
		}
		return slog.NewTextHandler(out, &slog.HandlerOptions{Level: level})
	}
	if l.format != "text" && l.format != "json" {
		return nil, fmt.Errorf("--log-format: %q is not text or json", l.format)
	}
	klog.SetSlogLogger(slog.New(handler(max(level, slog.LevelWarn))))
	slog.SetDefault(slog.New(handler(max(level, slog.LevelInfo)))) // A library's debug lines may quote anything.
	return slog.New(handler(level)), nil
}
