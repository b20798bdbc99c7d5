package ui

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	sessionTime = 8 * time.Hour
	keySize     = 32
	// A browser keeps 4096 bytes in a cookie, and some providers' tokens are longer.
	partSize, maxParts = 3600, 3
	maxToken           = 7000
)

var errNoCookie = errors.New("the cookie is absent, altered or too old")

// session is a signed-in visitor. It is kept only in their browser, so that any replica can serve them.
type session struct {
	User string `json:"u"`
	// Token is empty under `plumbline ui`.
	Token string `json:"t,omitempty"`
}

// cookies keeps values in the browser, encrypted, and with an end that the browser cannot put off.
type cookies struct {
	prefix string
	key    func(context.Context) ([]byte, error)
	// revoked is nil where nobody can sign out.
	revoked *revoked
}

type envelope[T any] struct {
	Value T     `json:"v"`
	Ends  int64 `json:"e"`
}

func (c cookies) cipher(ctx context.Context) (cipher.AEAD, error) {
	key, err := c.key(ctx)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (c cookies) name(purpose string, part int) string {
	return c.prefix + "-" + purpose + strconv.Itoa(part)
}

// put stores text in as many cookies as it needs, and removes the others.
func (c cookies) put(w http.ResponseWriter, r *http.Request, purpose, text string, lifetime time.Duration) {
	// Where TLS ends at a proxy, its header or the browser's says so. A false claim only makes the cookie stricter.
	secure := r.TLS != nil || strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https") || strings.HasPrefix(r.Header.Get("Origin"), "https://")
	for part := range maxParts {
		size := min(len(text), partSize)
		// Lax lets the link in an alert open the page. No GET changes anything.
		cookie := &http.Cookie{
			Name: c.name(purpose, part), Value: text[:size], Path: "/", MaxAge: int(lifetime.Seconds()),
			HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode,
		}
		if text = text[size:]; size == 0 {
			cookie.MaxAge = -1
		}
		if _, err := r.Cookie(cookie.Name); size > 0 || err == nil {
			http.SetCookie(w, cookie)
		}
	}
}

func (c cookies) remove(w http.ResponseWriter, r *http.Request, purpose string) {
	c.put(w, r, purpose, "", 0)
}

// signOut ends the request's session in its browser, and for every stream or copy that reaches this replica.
func (c cookies) signOut(w http.ResponseWriter, r *http.Request) {
	if _, err := unseal[session](c, r, "session"); err == nil {
		c.revoked.add(c.sealed(r, "session"), time.Now())
	}
	c.remove(w, r, "session")
}

// sealed returns what put has stored, or nothing if that is malformed.
func (c cookies) sealed(r *http.Request, purpose string) []byte {
	var text strings.Builder
	for part := range maxParts {
		if cookie, err := r.Cookie(c.name(purpose, part)); err == nil {
			text.WriteString(cookie.Value)
		}
	}
	sealed, err := base64.RawURLEncoding.DecodeString(text.String())
	if err != nil {
		return nil
	}
	return sealed
}

func seal[T any](c cookies, w http.ResponseWriter, r *http.Request, purpose string, value T, lifetime time.Duration) error {
	aead, err := c.cipher(r.Context())
	if err != nil {
		return err
	}
	plain, err := json.Marshal(envelope[T]{value, time.Now().Add(lifetime).Unix()})
	if err != nil {
		return err
	}
	text := base64.RawURLEncoding.EncodeToString(aead.Seal(nil, nil, plain, []byte(purpose)))
	if len(text) > partSize*maxParts {
		return errors.New("the value is too long for a cookie")
	}
	c.put(w, r, purpose, text, lifetime)
	return nil
}

// unseal returns errNoCookie unless the value is one that seal stored for that purpose, and is still valid.
func unseal[T any](c cookies, r *http.Request, purpose string) (value T, err error) {
	sealed := c.sealed(r, purpose)
	if len(sealed) == 0 || c.revoked.has(sealed) {
		return value, errNoCookie
	}
	aead, err := c.cipher(r.Context())
	if err != nil {
		return value, err
	}
	var e envelope[T]
	plain, err := aead.Open(nil, nil, sealed, []byte(purpose))
	if err != nil || json.Unmarshal(plain, &e) != nil || time.Now().Unix() >= e.Ends {
		return value, errNoCookie
	}
	return e.Value, nil
}
