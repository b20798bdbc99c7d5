package gittest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// AppToken is what a server from NewGitHubServer issues.
const AppToken = "ghs_installation"

// NewGitHubServer simulates GitHub Enterprise Server. Only installation 7 of the app whose key it returns may read.
func NewGitHubServer(t testing.TB) (server *HTTPServer, privateKey string) {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	server, git := NewHTTPServer(t, HTTPOptions{TLS: true}), &HTTPServer{options: HTTPOptions{Token: AppToken}}
	server.AnswerWith(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path != "/api/v3/app/installations/7/access_tokens":
			git.serve(w, r)
		case !isSignedBy(&key.PublicKey, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
			w.WriteHeader(http.StatusUnauthorized)
		default:
			_, _ = fmt.Fprintf(w, `{"token":%q,"expires_at":%q}`, AppToken, time.Now().Add(time.Hour).Format(time.RFC3339))
		}
	})
	return server, string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
}

func isSignedBy(key *rsa.PublicKey, jwt string) bool {
	dot := strings.LastIndexByte(jwt, '.')
	signature, err := base64.RawURLEncoding.DecodeString(jwt[dot+1:])
	digest := sha256.Sum256([]byte(jwt[:max(dot, 0)]))
	return err == nil && rsa.VerifyPKCS1v15(key, crypto.SHA256, digest[:], signature) == nil
}
