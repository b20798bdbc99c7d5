package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

// SSHSigner is a key that ssh-keygen made, with which git signs.
type SSHSigner struct {
	// File holds the private key.
	File string
	// Public is the content of its .pub file.
	Public []byte
	// Keygen is the path of ssh-keygen.
	Keygen string
}

// NewSSHSigner makes a key of a type such as ed25519.
func NewSSHSigner(t testing.TB, kind string) SSHSigner {
	t.Helper()
	keygen, err := programs.SSHKeygen.Path(t.Context())
	check(t, err)
	file := filepath.Join(t.TempDir(), "key")
	if out, err := exec.CommandContext(t.Context(), keygen, "-q", "-t", kind, "-N", "", "-C", "test key", "-f", file).CombinedOutput(); err != nil {
		t.Fatalf("ssh-keygen: %v\n%s", err, out)
	}
	public, err := os.ReadFile(file + ".pub")
	check(t, err)
	return SSHSigner{File: file, Public: public, Keygen: keygen}
}

// Git returns the arguments of a git command that signs with the key.
func (s SSHSigner) Git(args ...string) []string {
	return append([]string{"-c", "gpg.format=ssh", "-c", "gpg.ssh.program=" + s.Keygen, "-c", "user.signingKey=" + s.File}, args...)
}

// SignedCommit is Commit with a signature.
func (r *Repo) SignedCommit(by SSHSigner, message string, files map[string]string) string {
	r.t.Helper()
	r.Write(files)
	r.Git("add", "--all")
	r.Git(by.Git("commit", "--quiet", "--allow-empty", "--gpg-sign", "--message", message)...)
	return strings.TrimSpace(r.Git("rev-parse", "HEAD"))
}
