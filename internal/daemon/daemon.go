// Package daemon runs long-lived work with health endpoints and, if asked, leader election.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Daemon is a process that works until it is told to stop.
type Daemon struct {
	Log *slog.Logger
	// Listen is the address of /healthz and /readyz, or empty for none.
	Listen string
	// Handler, if set, serves every other path there.
	Handler http.Handler
	// Prepare is retried until it succeeds. The daemon is ready from then on, also while it stands by.
	Prepare func(ctx context.Context) error
	Work    func(ctx context.Context) error
	// Lease, if set, must be held for Work to run.
	Lease *Lease
}

// Run returns nil once ctx has ended and Work has returned.
func (d Daemon) Run(ctx context.Context) error {
	var ready atomic.Bool
	if d.Listen != "" {
		stop, err := d.serve(&ready)
		if err != nil {
			return err
		}
		defer stop()
	}
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.1, Steps: 1 << 30, Cap: 30 * time.Second}
	err := backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		err := d.Prepare(ctx)
		if err != nil && ctx.Err() == nil {
			d.Log.Error("cannot start yet", "error", err)
		}
		return err == nil, nil
	})
	if ready.Store(err == nil); err == nil && d.Lease != nil {
		err = d.Lease.hold(ctx, d.Log, d.Work)
	} else if err == nil {
		err = d.Work(ctx)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (d Daemon) serve(ready *atomic.Bool) (stop func(), err error) {
	listener, err := net.Listen("tcp", d.Listen)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready.Load() {
			http.Error(w, "waiting for the API server", http.StatusServiceUnavailable)
		}
	})
	if d.Handler != nil {
		mux.Handle("/", d.Handler)
	}
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			d.Log.Error("the listener failed", "error", err)
		}
	}()
	d.Log.Info("listening", "address", listener.Addr().String())
	return func() { _ = server.Close() }, nil
}
