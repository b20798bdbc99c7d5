// Package proxy stands between one agent and a real API server, on loopback, and lets a test
// decide what becomes of each request:
//
//	p := proxy.Start(t, cluster.Config(controlplane.Agent))
//	agent.Kubeconfig = p.Kubeconfig
//	p.Intercept(func(call *proxy.Call) {
//		if call.Writes() && call.Resource == "secrets" {
//			call.Refuse(http.StatusInternalServerError, "etcd is down")
//		}
//	})
package proxy

import (
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy is a running proxy. Its methods are safe for concurrent use.
type Proxy struct {
	// Kubeconfig is the path of a file that leads through the proxy.
	Kubeconfig string

	server   *httptest.Server
	upstream *httputil.ReverseProxy
	closing  chan struct{}

	mu        sync.Mutex
	intercept func(*Call)
	requests  []Request
	watches   map[*watch]struct{}
	pending   int
	idle      *sync.Cond
}

// Start serves TLS and HTTP/2 until the test ends. Its kubeconfig carries the bearer token of
// target, and the proxy adds no credential of its own. At first every request passes.
func Start(t testing.TB, target *rest.Config) *Proxy {
	t.Helper()
	address, err := url.Parse(target.Host)
	if err != nil {
		t.Fatal(err)
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(target))
	if err != nil {
		t.Fatal(err)
	}
	quiet := log.New(io.Discard, "", 0) // broken connections are the purpose here
	p := &Proxy{Kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), closing: make(chan struct{}), watches: map[*watch]struct{}{}}
	p.idle = sync.NewCond(&p.mu)
	p.upstream = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(address)
			r.Out.Header.Del("Accept-Encoding")
		},
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      quiet,
		// A server that is down gives no answer, so neither does the proxy.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2 = true
	p.server.Config.ErrorLog = quiet
	p.server.StartTLS()
	t.Cleanup(func() {
		close(p.closing)
		p.Disconnect()
		p.server.Close()
		p.Settle()
	})

	const name = "proxy"
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	if err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: p.server.URL, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: target.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, p.Kubeconfig); err != nil {
		t.Fatal(err)
	}
	return p
}

// Intercept calls decide for each later request, concurrently, in place of any earlier function.
// A call that decide leaves unanswered gets the server's answer. With nil, everything passes.
func (p *Proxy) Intercept(decide func(*Call)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.intercept = decide
}

// Hold keeps the requests that match from the server until release is called, in place of any
// earlier Intercept. arrived returns an error until there has been one.
func (p *Proxy) Hold(match func(Request) bool) (arrived func() error, release func()) {
	var held atomic.Bool
	released := make(chan struct{})
	p.Intercept(func(c *Call) {
		if match(c.Request) {
			held.Store(true)
			c.Hang(released)
		}
	})
	return func() error {
		if !held.Load() {
			return errors.New("the request to hold has not been sent")
		}
		return nil
	}, func() { close(released) }
}

// Requests returns every request so far, in order of arrival, whatever became of it.
func (p *Proxy) Requests() []Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

// Disconnect closes every open connection. New ones are accepted.
func (p *Proxy) Disconnect() { p.server.CloseClientConnections() }

// Settle waits until no request but a watch is under way.
func (p *Proxy) Settle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.pending > 0 {
		p.idle.Wait()
	}
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	request, err := parse(r)
	if err != nil {
		panic(http.ErrAbortHandler) // the client went away in the middle of its request
	}
	decide := p.enter(request)
	defer p.leave(request)
	call := &Call{Request: request, HTTP: r, proxy: p, writer: w}
	if decide != nil {
		decide(call)
	}
	call.finish()
}

func (p *Proxy) enter(request Request) (decide func(*Call)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, request)
	if !request.Watch() {
		p.pending++
	}
	return p.intercept
}

func (p *Proxy) leave(request Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !request.Watch() {
		p.pending--
		p.idle.Broadcast()
	}
}
