package gittest

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

// OpenSSH is a real sshd on loopback. It admits the user who runs the test, with ClientKey only.
type OpenSSH struct {
	// Address is the host and port.
	Address, User string
	// ClientKey is a private key in OpenSSH form.
	ClientKey, KnownHosts []byte
	hostKey               ssh.PublicKey
	dir                   string
	t                     testing.TB
}

const sshdConfig = `HostKey "%[1]s/host-key"
AuthorizedKeysFile "%[1]s/authorized-keys"
ForceCommand /bin/sh '%[1]s/command'
AuthenticationMethods publickey
StrictModes no
PermitUserRC no
DisableForwarding yes
SetEnv HOME="%[1]s" GIT_CONFIG_NOSYSTEM=1
`

// NewOpenSSH starts a server, and stops it when the test ends. The test owns the port, and each
// connection gets an sshd of its own, as under inetd.
func NewOpenSSH(t testing.TB) *OpenSSH {
	t.Helper()
	check(t, errNoGit)
	sshd, err := programs.SSHD.Path(t.Context())
	check(t, err)
	me, err := user.Current()
	check(t, err)
	if os.Geteuid() == 0 {
		check(t, os.MkdirAll("/run/sshd", 0o755)) // Root's sshd confines itself there, and leaves making it to the service.
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	host, hostKey := newKey(t)
	client, clientKey := newKey(t)
	s := &OpenSSH{Address: listener.Addr().String(), User: me.Username, ClientKey: clientKey, hostKey: host.PublicKey(), dir: t.TempDir(), t: t}
	s.KnownHosts = s.KnownAs(s.Address)
	s.write("host-key", string(hostKey))
	s.write("authorized-keys", string(ssh.MarshalAuthorizedKey(client.PublicKey())))
	s.write("config", fmt.Sprintf(sshdConfig, s.dir)+helperPaths(sshd))
	// Root's sshd needs an account of its own, which only an installed one has. An unpacked one reads these.
	s.write("passwd", fmt.Sprintf("%s:x:%s:%s::%s:/bin/sh\nsshd:x:65534:65534::/run/sshd:/bin/false\n", me.Username, me.Uid, me.Gid, s.dir))
	s.write("group", "")
	s.RunFirst("")

	var running sync.WaitGroup
	running.Go(func() {
		for {
			socket, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			running.Go(func() { s.serve(t.Context(), sshd, socket) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
		if log, _ := os.ReadFile(filepath.Join(s.dir, "log")); t.Failed() {
			t.Logf("sshd's log:\n%s", log)
		}
	})
	return s
}

// helperPaths finds the programs that sshd has had since OpenSSH 9.8. An unpacked one would look for them in the system's folders.
func helperPaths(sshd string) (settings string) {
	for setting, name := range map[string]string{"SshdSessionPath": "sshd-session", "SshdAuthPath": "sshd-auth"} {
		if path, err := exec.LookPath(filepath.Join(filepath.Dir(sshd), "../usr/lib/openssh", name)); err == nil {
			settings += fmt.Sprintf("%s %q\n", setting, path)
		}
	}
	return settings
}

func (s *OpenSSH) serve(ctx context.Context, sshd string, socket *net.TCPConn) {
	file, err := socket.File()
	_ = socket.Close()
	if err != nil {
		s.t.Error(err)
		return
	}
	defer func() { _ = file.Close() }()
	cmd := exec.CommandContext(ctx, sshd, "-i", "-f", filepath.Join(s.dir, "config"), "-E", filepath.Join(s.dir, "log"))
	cmd.Env = append(os.Environ(), "NSS_WRAPPER_PASSWD="+filepath.Join(s.dir, "passwd"), "NSS_WRAPPER_GROUP="+filepath.Join(s.dir, "group"))
	cmd.Stdin, cmd.Stdout = file, file
	_ = cmd.Run() // It fails whenever a client hangs up.
}

// URL returns a repository's URL on this server. Its path is the folder's.
func (s *OpenSSH) URL(r *Repo) string {
	return (&url.URL{Scheme: "ssh", User: url.User(s.User), Host: s.Address, Path: r.Dir}).String()
}

// KnownAs returns a known_hosts line for this server under another host and port.
func (s *OpenSSH) KnownAs(address string) []byte {
	return []byte(knownhosts.Line([]string{address}, s.hostKey) + "\n")
}

// RunFirst has a shell script run before the client's command, which git-shell then runs.
func (s *OpenSSH) RunFirst(script string) {
	s.write("command", fmt.Sprintf("%s\nexec '%s' shell -c \"$SSH_ORIGINAL_COMMAND\"\n", script, gitProgram))
}

func (s *OpenSSH) write(name, content string) {
	s.t.Helper()
	check(s.t, os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}
