package daemon

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/client-go/transport"
)

// writeWindow is how long a renewal of the Lease permits writes. Another replica waits LeaseDuration
// from when it sees that renewal, so the rest of that time is left for the writes that are under way.
const writeWindow = 20 * time.Second

// NotLeaderError is a write that was not sent, because another replica may be leading.
type NotLeaderError struct {
	// Lease is the Lease's name.
	Lease string
}

func (e *NotLeaderError) Error() string {
	return fmt.Sprintf("the write was not sent: this replica is not sure to hold the Lease %s", e.Lease)
}

// instant is a reading of two clocks, because each can hide that time has passed. The monotonic
// clock stands still while the machine is suspended, and the wall clock can be set back.
type instant struct {
	monotonic time.Duration
	wall      time.Time
}

var processStart = time.Now()

func readClocks() instant {
	now := time.Now()
	return instant{monotonic: now.Sub(processStart), wall: now.Round(0)}
}

// term is what a replica knows about its time as the leader. A process has at most one.
type term struct {
	// renewed is when the last successful renewal was sent. It is nil until the replica leads.
	renewed *instant
	// released is set once the replica begins to give the Lease up.
	released bool
	// lost is set once the replica has seen that the Lease is no longer its own.
	lost bool
}

func (t term) permitsWrite(now instant) bool {
	if t.renewed == nil || t.released || t.lost {
		return false
	}
	age := max(now.monotonic-t.renewed.monotonic, now.wall.Sub(t.renewed.wall))
	return age < writeWindow
}

// isWrite reports whether a request to an API server can change anything. A DELETE has its options
// in its body, which is not read here, so it always counts as a write.
func isWrite(r *http.Request) bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead:
		return false
	case http.MethodDelete:
		return true
	}
	return r.URL.Query().Get("dryRun") == ""
}

// Fence wraps a transport, so that a write fails with a NotLeaderError unless the Lease was renewed
// lately. Stopping the work when the Lease is lost is not enough: client-go notices the loss up to
// RenewDeadline after a stalled process goes on. A nil Lease fences nothing.
func (l *Lease) Fence(next http.RoundTripper) http.RoundTripper {
	if l == nil {
		return next
	}
	return fence{lease: l, next: next}
}

type (
	leaseKey    struct{}
	unfencedKey struct{}
)

// FenceOf returns the Fence of the Lease under which a Daemon's Work got ctx. It is for the clients
// that Work itself creates. With any other context it fences nothing.
func FenceOf(ctx context.Context) transport.WrapperFunc {
	lease, _ := ctx.Value(leaseKey{}).(*Lease)
	return lease.Fence
}

// unfenced returns a context whose requests pass every fence.
func unfenced(ctx context.Context) context.Context {
	return context.WithValue(ctx, unfencedKey{}, true)
}

type fence struct {
	lease *Lease
	next  http.RoundTripper
}

func (f fence) RoundTrip(r *http.Request) (*http.Response, error) {
	if !isWrite(r) || r.Context().Value(unfencedKey{}) != nil {
		return f.next.RoundTrip(r)
	}
	hasBody := r.Body != nil && r.Body != http.NoBody
	if err := f.lease.checkWrite(); err != nil {
		if hasBody {
			_ = r.Body.Close() // A RoundTripper must, even when it fails.
		}
		return nil, err
	}
	if !hasBody {
		return f.next.RoundTrip(r)
	}
	fenced := *r
	fenced.Body = fencedBody{r.Body, f.lease}
	if r.GetBody != nil { // With it, net/http sends the request again on another connection.
		fenced.GetBody = func() (io.ReadCloser, error) {
			body, err := r.GetBody()
			return fencedBody{body, f.lease}, err
		}
	}
	return f.next.RoundTrip(&fenced)
}

// WrappedRoundTripper lets client-go reach the connections below.
func (f fence) WrappedRoundTripper() http.RoundTripper { return f.next }

// fencedBody checks again as the request goes on the wire. Below the fence it may have waited for a
// connection, or the process may have stalled. A server does not act on a write whose body breaks off.
type fencedBody struct {
	io.ReadCloser
	lease *Lease
}

func (b fencedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n == 0 { // All of the body may have been sent.
		return 0, err
	}
	if refusal := b.lease.checkWrite(); refusal != nil {
		return 0, refusal
	}
	return n, err
}
