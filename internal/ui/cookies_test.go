package ui

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func newCookies() cookies {
	key := newKey()
	return cookies{prefix: "test", key: func(context.Context) ([]byte, error) { return key, nil }}
}

// carrying returns the next request of a browser that was given the session.
func carrying(t *testing.T, c cookies, s session, lifetime time.Duration) *http.Request {
	t.Helper()
	w, r := httptest.NewRecorder(), httptest.NewRequest("GET", "/", nil)
	if err := seal(c, w, r, "session", s, lifetime); err != nil {
		t.Fatal(err)
	}
	for _, line := range w.Header().Values("Set-Cookie") {
		cookie, err := http.ParseSetCookie(line)
		if err != nil || len(line) > 4096 {
			t.Fatalf("a cookie of %d bytes: %v", len(line), err)
		}
		r.AddCookie(cookie)
	}
	return r
}

func TestLongestTokenFitsTheCookies(t *testing.T) {
	c, want := newCookies(), session{User: strings.Repeat("u", 300), Token: strings.Repeat("t", maxToken)}
	if got, err := unseal[session](c, carrying(t, c, want, time.Hour), "session"); err != nil || got != want {
		t.Errorf("the session came back with a token of %d bytes: %v", len(got.Token), err)
	}
}

func TestOnlyOurFreshCookieIsASession(t *testing.T) {
	c, s := newCookies(), session{User: "operator", Token: "token"}
	altered := carrying(t, c, s, time.Hour)
	altered.Header.Set("Cookie", altered.Header.Get("Cookie")+"AAAA")
	for name, r := range map[string]*http.Request{
		"absent":      httptest.NewRequest("GET", "/", nil),
		"too old":     carrying(t, c, s, -time.Second),
		"another key": carrying(t, newCookies(), s, time.Hour),
		"altered":     altered,
	} {
		if got, err := unseal[session](c, r, "session"); !errors.Is(err, errNoCookie) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestOwnPathStaysOnThePage(t *testing.T) {
	for target, want := range map[string]string{
		"/n/a/bundles/b?cluster=c": "/n/a/bundles/b?cluster=c",
		"":                         "/",
		"//other.example/n/":       "/",
		"https://other.example/n/": "/",
		"javascript:alert(1)":      "/",
		`/n/../\other.example`:     "/",
		"/n/a\r\nSet-Cookie: a=b":  "/",
	} {
		if got := ownPath(target); got != want {
			t.Errorf("ownPath(%q) = %q, want %q", target, got, want)
		}
	}
}

func TestLocalRefusesAnAddressThatOthersCanReach(t *testing.T) {
	if _, _, err := Local(t.Context(), Config{}, &net.TCPAddr{IP: net.IPv4zero}); err == nil || !strings.Contains(err.Error(), "loopback") {
		t.Errorf("got %v", err)
	}
}

func TestSigningOutEndsOnlyThatSession(t *testing.T) {
	c := newCookies()
	c.revoked = newRevoked()
	stream, elsewhere := carrying(t, c, session{User: "u"}, time.Hour), carrying(t, c, session{User: "u"}, time.Hour)
	c.signOut(httptest.NewRecorder(), stream)
	if _, err := unseal[session](c, stream, "session"); !errors.Is(err, errNoCookie) {
		t.Errorf("a stream that still holds the cookie gets %v", err)
	}
	if _, err := unseal[session](c, elsewhere, "session"); err != nil {
		t.Errorf("the session of another browser ended: %v", err)
	}
}
