// Package daemon runs long-lived work with health endpoints and, if asked, leader election.
package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/delay"
)

// Daemon is a process that works until it is told to stop. A replica that stands by runs Prepare and
// Handler too, so the requests that they make with their contexts pass a Lease's Fence.
type Daemon struct {
	Log *slog.Logger
	// Listen is the address of /healthz and /readyz, or empty for none.
	Listen string
	// Handler, if set, serves every other path there.
	Handler http.Handler
	// Metrics is served at /metrics: on MetricsListen if that is set, and otherwise on Listen.
	Metrics       http.Handler
	MetricsListen string
	// Others are served too.
	Others []Listener
	// Prepare is retried until it succeeds. The daemon is ready from then on, also while it stands by.
	Prepare func(ctx context.Context) error
	Work    func(ctx context.Context) error
	// Lease, if set, must be held for Work to run.
	Lease *Lease
}

// Run returns nil once ctx has ended and Work has returned.
func (d Daemon) Run(ctx context.Context) error {
	var ready atomic.Bool
	routes, apart := d.routes(&ready), http.NewServeMux()
	if d.MetricsListen == "" {
		apart = routes
	}
	apart.Handle("GET /metrics", d.Metrics)
	own := []Listener{{Address: d.Listen, Handler: routes, Announcement: "listening"}, {Address: d.MetricsListen, Handler: apart, Announcement: "serving metrics"}}
	for _, l := range append(own, d.Others...) {
		if l.Address == "" {
			continue
		}
		stop, err := d.serve(unfenced(ctx), l)
		if err != nil {
			return err
		}
		defer stop()
	}
	err := delay.Backoff{First: time.Second, Limit: 30 * time.Second, Jitter: 0.1}.Persist(unfenced(ctx), d.Log, "cannot start yet", d.Prepare)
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

func (d Daemon) routes(ready *atomic.Bool) *http.ServeMux {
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
	return mux
}

// Listener is an address that a Daemon serves. An empty one is left out.
type Listener struct {
	Address string
	Handler http.Handler
	// TLS, if set, is required of every connection.
	TLS *tls.Config
	// Announcement is logged with the address.
	Announcement string
}

// serve returns a function that lets the requests under way finish. Those that stream end with ctx.
func (d Daemon) serve(ctx context.Context, l Listener) (stop func(), err error) {
	socket, err := net.Listen("tcp", l.Address)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler: l.Handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	if l.TLS != nil {
		socket = tls.NewListener(socket, l.TLS)
		server.ErrorLog = slog.NewLogLogger(d.Log.Handler(), slog.LevelDebug) // A load balancer's every probe is a failed handshake.
	}
	go func() {
		if err := server.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			d.Log.Error("the listener failed", "error", err)
		}
	}()
	d.Log.Info(l.Announcement, "address", socket.Addr().String())
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	}, nil
}
