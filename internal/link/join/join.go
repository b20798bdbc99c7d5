// Package join holds what the inviter, the hub and a joining agent exchange.
//
// The inviter creates a ClusterRegistration with a public key, and the hub seals a join token to it.
// That token may only write the agent's public key into the registration, which the API server
// allows once. The hub then seals the agent's own credentials to that key.
package join

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"golang.org/x/crypto/curve25519"
	"golang.org/x/crypto/nacl/box"
)

const (
	// Agent is the name of an agent's ServiceAccount, Role and Lease in its cluster's namespace on the hub.
	Agent = "agent"
	// VersionAnnotation on that Lease holds the agent's version.
	VersionAnnotation = "plumbline.dev/version"
	// LevelAnnotation holds the agent's protocol level, then a space, and then its version again. An agent from
	// before the levels leaves it alone, so the version shows whether the present agent wrote it.
	LevelAnnotation = "plumbline.dev/level"
	// ClusterAnnotation on that Lease holds the cluster's description as JSON. The hub sets it once that differs
	// from a grant's, because a new label that changes no bundle brings no grant.
	ClusterAnnotation = "plumbline.dev/cluster-description"
	// CredentialLifetime is how long an agent's token is asked to last, and so how long it may be offline.
	CredentialLifetime = 30 * 24 * time.Hour
)

// ArtifactAudience returns the audience of the tokens that agents show the listener at a URL. No API server
// and no other listener accepts them.
func ArtifactAudience(url string) string { return "plumbline-artifacts:" + url }

// Key is an X25519 private key.
type Key [32]byte

// NewKey returns a random key.
func NewKey() (key Key) {
	_, _ = rand.Read(key[:]) // It never fails.
	return key
}

func (k Key) public() *[32]byte {
	public, _ := curve25519.X25519(k[:], curve25519.Basepoint) // It fails only for other points.
	return (*[32]byte)(public)
}

// Public returns the public key, in hex.
func (k Key) Public() string { return hex.EncodeToString(k.public()[:]) }

// Seal encrypts a token so that only the holder of the private key can read it.
func Seal(token, publicKey string) ([]byte, error) {
	public, err := hex.DecodeString(publicKey)
	if err != nil || len(public) != 32 {
		return nil, errors.New("the public key is malformed")
	}
	return box.SealAnonymous(nil, []byte(token), (*[32]byte)(public), rand.Reader)
}

// Open reverses Seal.
func (k Key) Open(sealed []byte) (string, error) {
	token, ok := box.OpenAnonymous(nil, sealed, k.public(), (*[32]byte)(&k))
	if !ok {
		return "", errors.New("the token was sealed to another key")
	}
	return string(token), nil
}

// Token is what a joining agent is given.
type Token struct {
	// Namespace and Name identify the ClusterRegistration.
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Bearer    string `json:"bearer"`
}

const tokenPrefix = "plj1."

// Encode returns the token as one word.
func (t Token) Encode() string {
	text, _ := json.Marshal(t) // Strings always marshal.
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(text)
}

// ParseToken reverses Encode. Its error quotes nothing.
func ParseToken(word string) (t Token, err error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(word), tokenPrefix)
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil || json.Unmarshal(text, &t) != nil || t.Namespace == "" || t.Name == "" || t.Bearer == "" {
		return Token{}, errors.New("this is not a join token; use the whole of one from 'plumbline cluster add'")
	}
	return t, nil
}
