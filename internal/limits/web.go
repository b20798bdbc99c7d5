package limits

import (
	"cmp"
	"net"
	"net/netip"
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// Web bounds the requests to the page and to the webhook.
type Web struct {
	// FormBytes and WebhookBytes bound the body of one request.
	FormBytes, WebhookBytes int64
	// SignIns and Webhooks are counts for a minute and one address.
	SignIns, Webhooks int
}

// WithDefaults fills in the zero fields.
func (w Web) WithDefaults() Web {
	return Web{
		FormBytes: cmp.Or(w.FormBytes, 32<<10), WebhookBytes: cmp.Or(w.WebhookBytes, 5<<20),
		SignIns: cmp.Or(w.SignIns, 60), Webhooks: cmp.Or(w.Webhooks, 600),
	}
}

// Rate bounds requests by the address that they come from. It trusts no forwarding header, so the
// clients of one proxy share a limit. It is safe for concurrent use.
type Rate struct {
	perMinute int
	all       *rate.Limiter

	mu        sync.Mutex
	byAddress *lru.Cache
}

// NewRate allows each address perMinute requests, of which a sixth may come at once. All addresses
// together get ten times as many.
func NewRate(perMinute int) *Rate {
	return &Rate{perMinute: perMinute, all: newLimiter(10 * perMinute), byAddress: lru.New(4096)}
}

func newLimiter(perMinute int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(perMinute)/60, max(perMinute/6, 1))
}

// Allow counts a request, given its RemoteAddr. An IPv6 network of 64 bits counts as one address.
func (r *Rate) Allow(remote string) bool {
	host, _, _ := net.SplitHostPort(remote)
	address, _ := netip.ParseAddr(host) // Addresses of any other form share one limit.
	key, _ := address.Unmap().Prefix(min(64, address.Unmap().BitLen()))
	r.mu.Lock()
	defer r.mu.Unlock()
	own, ok := r.byAddress.Get(key)
	if !ok {
		own = newLimiter(r.perMinute)
		r.byAddress.Add(key, own)
	}
	return own.(*rate.Limiter).Allow() && r.all.Allow()
}
