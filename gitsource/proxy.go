package gitsource

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/plumbline-gitops/plumbline/internal/trust"
)

const maxProxyAnswerBytes = 64 << 10

// sshProxy returns the proxy for an SSH server, or nil. NO_PROXY and loopback count as they do for HTTP.
func sshProxy(address string) (*url.URL, error) {
	settings := httpproxy.FromEnvironment()
	settings.HTTPSProxy = cmp.Or(os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"), settings.HTTPSProxy, settings.HTTPProxy)
	return settings.ProxyFunc()(&url.URL{Scheme: "https", Host: address})
}

// dialThroughProxy connects to an SSH server, directly if no proxy is set for it.
func dialThroughProxy(ctx context.Context, at *location) (net.Conn, error) {
	via, err := sshProxy(at.address())
	if err != nil {
		return nil, err
	}
	if via == nil {
		return new(net.Dialer).DialContext(ctx, "tcp", at.address())
	}
	var socket net.Conn
	switch via.Scheme {
	case "http", "https":
		socket, err = dialHTTPProxy(ctx, via, at)
	case "socks5", "socks5h":
		socket, err = dialSOCKSProxy(ctx, via, at)
	default:
		return nil, errors.New("the proxy's URL must begin with http://, https:// or socks5://")
	}
	if err != nil {
		return nil, fmt.Errorf("proxy %s: %w; check that it admits %s, or add that host to NO_PROXY", via.Host, err, at.address())
	}
	return socket, nil
}

func dialSOCKSProxy(ctx context.Context, via *url.URL, at *location) (net.Conn, error) {
	dialer, err := proxy.FromURL(via, proxy.Direct)
	if err != nil {
		return nil, err
	}
	interruptible, ok := dialer.(proxy.ContextDialer)
	if !ok {
		return nil, errors.New("the SOCKS client cannot be interrupted")
	}
	return interruptible.DialContext(ctx, "tcp", at.address())
}

func dialHTTPProxy(ctx context.Context, via *url.URL, at *location) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if via.Scheme == "https" {
		config, err := trust.TLSConfig(at.caBundle, false)
		if err != nil {
			return nil, err
		}
		dial = (&tls.Dialer{Config: config}).DialContext
	}
	socket, err := dial(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), defaultPorts[via.Scheme])))
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	opened, err := openTunnel(socket, via.User, at.address())
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	return opened, nil
}

// openTunnel quotes nothing that the proxy wrote, which could be its password.
func openTunnel(socket net.Conn, user *url.Userinfo, address string) (net.Conn, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(socket); err != nil {
		return nil, err
	}
	in := bufio.NewReader(io.LimitReader(socket, maxProxyAnswerBytes))
	answer, err := http.ReadResponse(in, request) //nolint:bodyclose // What follows the header is the tunnel.
	if err != nil {
		return nil, errors.New("its answer is cut short or not HTTP")
	}
	if code := answer.StatusCode; code/100 != 2 {
		return nil, fmt.Errorf("it answered HTTP %d %s", code, http.StatusText(code))
	}
	return &tunnel{Conn: socket, in: io.MultiReader(io.LimitReader(in, int64(in.Buffered())), socket)}, nil
}

// tunnel keeps the server's greeting, which may have arrived together with the proxy's answer.
type tunnel struct {
	net.Conn
	in io.Reader
}

func (t *tunnel) Read(p []byte) (int, error) { return t.in.Read(p) }
