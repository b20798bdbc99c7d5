package gittest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"io"
	"net"
	"net/url"
	"os/exec"
	"testing"

	sshserver "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// SSHServer serves local repositories through git upload-pack, to the user
// "git" with ClientKey or Password.
type SSHServer struct {
	Traffic
	// Address is the host and port.
	Address string
	// ClientKey is a private key in OpenSSH form.
	ClientKey []byte
	Password  string
	// KnownHosts lists only one of the server's two host keys, as such files
	// often do.
	KnownHosts []byte
}

// NewSSHServer starts a server on loopback, and stops it when the test ends.
func NewSSHServer(t testing.TB) *SSHServer {
	t.Helper()
	check(t, errNoGit)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	s := &SSHServer{Address: listener.Addr().String(), Password: rand.Text()}

	var client ssh.Signer
	client, s.ClientKey = newKey(t)
	listed, _ := newKey(t)
	s.KnownHosts = []byte(knownhosts.Line([]string{s.Address}, listed.PublicKey()) + "\n")
	unlistedKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	unlisted, err := ssh.NewSignerFromKey(unlistedKey)
	check(t, err)

	admit := func(ctx sshserver.Context, right bool) bool {
		s.count(func(c *Counts) { c.WithCredentials++ })
		return right && ctx.User() == "git"
	}
	server := &sshserver.Server{
		Handler:     s.serve,
		HostSigners: []sshserver.Signer{unlisted, listed},
		PublicKeyHandler: func(ctx sshserver.Context, key sshserver.PublicKey) bool {
			return admit(ctx, sshserver.KeysEqual(key, client.PublicKey()))
		},
		PasswordHandler: func(ctx sshserver.Context, password string) bool { return admit(ctx, password == s.Password) },
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		_ = listener.Close()
		_ = server.Close()
	})
	return s
}

// URL returns a repository's URL on this server. Its path is the folder's.
func (s *SSHServer) URL(r *Repo) string {
	return "ssh://git@" + s.Address + (&url.URL{Path: r.Dir}).EscapedPath()
}

func (s *SSHServer) serve(session sshserver.Session) {
	words := session.Command()
	if len(words) != 2 || words[0] != "git-upload-pack" {
		_ = session.Exit(128)
		return
	}
	s.count(func(c *Counts) { c.Listings++ })
	cmd := exec.CommandContext(session.Context(), gitProgram, "upload-pack", "--", words[1])
	cmd.Env, cmd.Stderr = environment, session.Stderr()
	cmd.Stdout = s.answer(session.Context(), session, func() { _ = session.Close() })
	stdin, err := cmd.StdinPipe()
	if err == nil {
		go s.forward(stdin, session)
		err = cmd.Run()
	}
	if err != nil {
		_ = session.Exit(128)
	}
}

// forward copies the client's request. One that is only a flush wants nothing.
func (s *SSHServer) forward(to io.WriteCloser, from io.Reader) {
	defer func() { _ = to.Close() }()
	length := make([]byte, 4)
	if _, err := io.ReadFull(from, length); err != nil {
		return
	}
	if string(length) != "0000" {
		s.count(func(c *Counts) { c.Fetches++ })
	}
	_, _ = io.Copy(to, io.MultiReader(bytes.NewReader(length), from))
}

func newKey(t testing.TB) (ssh.Signer, []byte) {
	t.Helper()
	_, key, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	check(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	check(t, err)
	return signer, pem.EncodeToMemory(block)
}
