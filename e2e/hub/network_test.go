package hub

import (
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// outboundProxy is a process's only route to anything but loopback, which Go reaches directly.
type outboundProxy struct {
	url      string
	requests atomic.Int64
}

// startOutboundProxy leads some host names to the URLs of servers on loopback, and refuses all others.
func startOutboundProxy(t *testing.T, hosts map[string]string) *outboundProxy {
	t.Helper()
	p := &outboundProxy{}
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Host = strings.TrimPrefix(hosts[r.In.Host], "http://") }}
	forward.ErrorLog = log.New(io.Discard, "", 0) // A hub may stop in mid-request.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		if hosts[r.Host] == "" {
			http.Error(w, "no route", http.StatusBadGateway)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *outboundProxy) env() []string {
	return []string{"HTTP_PROXY=" + p.url, "HTTPS_PROXY=" + p.url, "NO_PROXY=", "no_proxy="}
}

// service stands for the Kubernetes Service in front of the replicas' artifact listeners.
type service struct {
	address string
	// sent counts the bytes that replicas have sent.
	sent atomic.Int64

	mu      sync.Mutex
	backend string
	open    []net.Conn
}

func startService(t *testing.T) *service {
	t.Helper()
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	s := &service{address: socket.Addr().String()}
	go func() {
		for {
			caller, err := socket.Accept()
			if err != nil {
				return
			}
			go s.relay(caller)
		}
	}()
	return s
}

func (s *service) relay(caller net.Conn) {
	defer func() { _ = caller.Close() }()
	s.mu.Lock()
	backend := s.backend
	s.open = append(s.open, caller)
	s.mu.Unlock()
	replica, err := net.Dial("tcp", backend)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(replica, caller) // Either side may hang up.
		_ = replica.Close()
	}()
	_, _ = io.Copy(caller, io.TeeReader(replica, s))
}

// Write counts.
func (s *service) Write(p []byte) (int, error) {
	s.sent.Add(int64(len(p)))
	return len(p), nil
}

// routeTo ends the open connections, and sends new ones to a replica.
func (s *service) routeTo(t *testing.T, replica *harness.Daemon) {
	t.Helper()
	backend := replica.Logged(t, `serving artifacts.*?(127\.0\.0\.1:\d+)`)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, caller := range s.open {
		_ = caller.Close()
	}
	s.backend, s.open = backend, nil
}
