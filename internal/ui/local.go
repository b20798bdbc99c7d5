package ui

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

const localSessionTime = 7 * 24 * time.Hour

// Local serves the page with the credentials of config, to the one browser that opens the returned link
// first. The address must be on loopback, and requests that name any other host are refused.
func Local(ctx context.Context, config Config, address *net.TCPAddr) (handler http.Handler, link string, err error) {
	if !address.IP.IsLoopback() {
		return nil, "", fmt.Errorf("%s is not a loopback address", address.IP)
	}
	c, err := connect(config.REST)
	if err != nil {
		return nil, "", err
	}
	asking, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	user, err := whoIs(asking, c)
	if err != nil {
		return nil, "", fmt.Errorf("signing in to %s: %w; check the kubeconfig with 'kubectl auth whoami'", config.REST.Host, err)
	}

	// Browsers share cookies between ports, so each port has its own name.
	port, key := strconv.Itoa(address.Port), newKey()
	s := newServer(ctx, config, cookies{prefix: "plumbline" + port, key: func(context.Context) ([]byte, error) { return key, nil }})
	s.local = true
	code := rand.Text()
	var used atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("GET /open", func(w http.ResponseWriter, r *http.Request) {
		right := subtle.ConstantTimeCompare([]byte(r.URL.Query().Get("code")), []byte(code)) == 1
		if right && r.Method == http.MethodGet && !used.Swap(true) {
			if err := seal(s.cookies, w, r, "session", session{User: user}, localSessionTime); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
		}
		http.Redirect(w, r, "/", http.StatusSeeOther)
	})
	pages := s.handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != address.String() && r.Host != "localhost:"+port {
			http.Error(w, "This page answers only at the address that plumbline ui printed.", http.StatusMisdirectedRequest)
			return
		}
		pages.ServeHTTP(w, r)
	}), "http://" + address.String() + "/open?code=" + code, nil
}
