package daemon

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestOnlyARecentRenewalPermitsAWrite(t *testing.T) {
	renewed := instant{monotonic: time.Hour, wall: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	leading := term{renewed: &renewed}
	for _, c := range []struct {
		name            string
		term            term
		monotonic, wall time.Duration
		want            bool
	}{
		{"just renewed", leading, 0, 0, true},
		{"a few renewals have failed", leading, 19 * time.Second, 19 * time.Second, true},
		{"the window has ended", leading, 20 * time.Second, 20 * time.Second, false},
		{"the machine was suspended", leading, time.Second, time.Minute, false},
		{"the clock was set back", leading, time.Second, -time.Hour, true},
		{"the clock was set back during a stall", leading, time.Minute, time.Second, false},
		{"standing by", term{}, 0, 0, false},
		{"released", term{renewed: &renewed, released: true}, 0, 0, false},
		{"lost", term{renewed: &renewed, lost: true}, 0, 0, false},
	} {
		now := instant{monotonic: renewed.monotonic + c.monotonic, wall: renewed.wall.Add(c.wall)}
		if got := c.term.permitsWrite(now); got != c.want {
			t.Errorf("%s: a write is permitted: %v, want %v", c.name, got, c.want)
		}
	}
}

// Sub ignores the wall clock if both times also have a monotonic reading, which String shows as "m=".
func TestTheWallClockIsReadAlone(t *testing.T) {
	if wall := readClocks().wall.String(); strings.Contains(wall, "m=") {
		t.Errorf("%s has a monotonic reading, so a suspension would go unnoticed", wall)
	}
}

func TestWhatCountsAsAWrite(t *testing.T) {
	for request, want := range map[string]bool{
		"GET /pods?watch=true":      false,
		"HEAD /pods":                false,
		"POST /pods?dryRun=All":     false,
		"PATCH /pods/a?dryRun=All":  false,
		"POST /pods":                true,
		"PUT /pods/a/status":        true,
		"PATCH /pods/a?dryRun=":     true,
		"DELETE /pods/a":            true,
		"DELETE /pods/a?dryRun=All": true,
	} {
		method, target, _ := strings.Cut(request, " ")
		if got := isWrite(httptest.NewRequestWithContext(t.Context(), method, target, nil)); got != want {
			t.Errorf("%s is a write: %v, want %v", request, got, want)
		}
	}
}

func TestAWriteThatStallsBelowTheFenceDoesNotArrive(t *testing.T) {
	for name, http2 := range map[string]bool{"HTTP 1": false, "HTTP 2": true} {
		t.Run(name, func(t *testing.T) {
			var arrived atomic.Int32
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				if _, err := io.ReadAll(r.Body); err == nil {
					arrived.Add(1)
				}
			}))
			server.EnableHTTP2 = http2
			server.StartTLS()
			defer server.Close()

			lease := &Lease{}
			var stall time.Duration
			connections := server.Client().Transport.(*http.Transport)
			connections.DisableKeepAlives = true
			connections.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				lease.mu.Lock()
				defer lease.mu.Unlock()
				lease.term.renewed.monotonic -= stall
				return new(net.Dialer).DialContext(ctx, network, address)
			}
			lease.term.renewed = new(readClocks())
			if err := send(t.Context(), lease.Fence(connections), http.MethodPut, server.URL); err != nil {
				t.Fatal(err)
			}
			stall = LeaseDuration
			if err := send(t.Context(), lease.Fence(connections), http.MethodPut, server.URL); !refused(err) {
				t.Errorf("the stalled write returns %v, want a NotLeaderError", err)
			}
			server.Close() // It waits for the handlers.
			if got := arrived.Load(); got != 1 {
				t.Errorf("%d writes have arrived, want only the first", got)
			}
		})
	}
}

func send(ctx context.Context, transport http.RoundTripper, method, url string) error {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader("{}"))
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: transport}).Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func refused(err error) bool { return errors.As(err, new(*NotLeaderError)) }
