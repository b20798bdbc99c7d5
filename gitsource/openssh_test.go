package gitsource

import (
	"bufio"
	"bytes"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func viaOpenSSH(server *gittest.OpenSSH, url string) Remote {
	return Remote{URL: url, Credentials: Credentials{SSHKey: server.ClientKey, KnownHosts: server.KnownHosts}}
}

func TestOpenSSH(t *testing.T) {
	server, other := gittest.NewOpenSSH(t), gittest.NewOpenSSH(t)
	repo := gittest.NewRepoAt(t, filepath.Join(t.TempDir(), "it's a repo!"))
	s := newSource(t)
	for i, form := range []string{"ssh://%s@%s%s", "%s@%s:%s", "[%s@%s]:%s", "%s@[%s]:%s"} {
		want := files{"f": form, "large": noise(1, 200_000) + fmt.Sprint(i)}
		repo.Commit("Next", want)
		wantFiles(t, mustPoll(t, s, viaOpenSSH(server, fmt.Sprintf(form, server.User, server.Address, repo.Dir))), want)
	}

	r := viaOpenSSH(server, server.URL(repo))
	r.Credentials.SSHKey = other.ClientKey
	_, err := poll(t, s, r)
	wantError(t, err, ErrCredentials, "deploy keys")
	r.Credentials = Credentials{SSHKey: server.ClientKey, KnownHosts: other.KnownAs(server.Address)}
	_, err = poll(t, s, r)
	wantError(t, err, ErrHostKey, "differs from known_hosts")
	_, err = poll(t, s, viaOpenSSH(server, server.URL(repo)+"-gone"))
	wantError(t, err, ErrRepositoryNotFound, "does not appear to be a git repository")
}

func TestRefusalOverSSHIsQuoted(t *testing.T) {
	server := gittest.NewOpenSSH(t)
	r := viaOpenSSH(server, server.URL(smallRepo(t)))
	for _, c := range []struct {
		script string
		kind   error
		says   string
	}{
		// Gitea and Forgejo write an empty line to standard output first.
		{`echo; echo 'Gitea: Cannot find repository: a/b' >&2; exit 1`, ErrRepositoryNotFound, "said: Gitea: Cannot find repository: a/b"},
		{`printf '\n\n\n\n\n'; printf '\033[2JNo access' >&2; exit 1`, ErrRepositoryNotFound, "No access"},
		{`echo 'access denied'; exit 1`, nil, "said: access denied"},
		{`echo 'Welcome'`, nil, "start-up files; the server said: Welcome"},
		{`echo`, nil, "start-up files"},
		{`yes Welcome`, nil, "said: Welcome"},
		{`printf '0014ERR not for you\n'; exit 1`, nil, "not for you"},
		{`exit 1`, nil, "closed the connection"},
	} {
		server.RunFirst(c.script)
		_, err := poll(t, newSource(t), r)
		wantError(t, err, c.kind, c.says)
		wantNoMarker(t, err.Error())
	}
}

func setProxies(t *testing.T, settings ...string) {
	for _, name := range []string{"ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToLower(name), "")
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
}

func TestWhichProxyServesSSH(t *testing.T) {
	for _, c := range []struct{ settings, address, want string }{
		{"", "git.test:22", "<nil>"},
		{"HTTP_PROXY=a:1", "git.test:22", "http://a:1"},
		{"HTTP_PROXY=a:1 https_proxy=https://b", "git.test:22", "https://b"},
		{"HTTPS_PROXY=b all_proxy=socks5://c", "git.test:22", "socks5://c"},
		{"ALL_PROXY=socks5://c NO_PROXY=.test", "git.test:22", "<nil>"},
		{"HTTPS_PROXY=b NO_PROXY=git.test:22", "git.test:22", "<nil>"},
		{"HTTPS_PROXY=b NO_PROXY=git.test:443", "git.test:22", "http://b"},
		{"HTTPS_PROXY=b NO_PROXY=10.0.0.0/8", "10.1.2.3:22", "<nil>"},
		{"HTTPS_PROXY=b", "127.0.0.1:22", "<nil>"},
	} {
		setProxies(t, strings.Fields(c.settings)...)
		if got, err := sshProxy(c.address); err != nil || fmt.Sprint(got) != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

// relay joins a client to the server. It sends its own answer and the server's greeting in one write.
func relay(client net.Conn, answer, address string) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	in := bufio.NewReader(server)
	greeting, _ := in.ReadString('\n')
	_, _ = io.WriteString(client, answer+greeting)
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, in)
}

// socksProxy leads one host and port, given as in a SOCKS request, to address.
func socksProxy(t *testing.T, target, address string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			hello, request := make([]byte, 3), make([]byte, 5+len(target))
			_, _ = io.ReadFull(client, hello)
			_, _ = client.Write([]byte{5, 0})
			if _, _ = io.ReadFull(client, request); !bytes.HasSuffix(request, []byte(target)) {
				t.Errorf("the SOCKS request is %q", request)
			}
			go relay(client, "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00", address)
		}
	}()
	return listener.Addr().String()
}

// Loopback never goes through a proxy, so the server has a name that only the proxies know.
func TestSSHGoesThroughTheProxy(t *testing.T) {
	server, repo := gittest.NewOpenSSH(t), smallRepo(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	connect := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", r.Header.Get("Proxy-Authorization"))
		switch user, password, _ := r.BasicAuth(); {
		case user == "silent":
			cancel()
			<-r.Context().Done()
		case password != "p@ss-marker":
			http.Error(w, password, http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect || r.Host != "git.invalid:22":
			w.WriteHeader(http.StatusForbidden)
		default:
			if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
				relay(client, "HTTP/1.1 200 OK\r\n\r\n", server.Address)
			}
		}
	})
	plain, encrypted := httptest.NewServer(connect), httptest.NewTLSServer(connect)
	defer plain.Close()
	defer encrypted.Close()
	as := func(user string, proxy *httptest.Server) string {
		return "HTTPS_PROXY=" + strings.Replace(proxy.URL, "://", "://"+user+"@", 1)
	}
	r := Remote{
		URL:         server.User + "@git.invalid:" + repo.Dir,
		Credentials: Credentials{SSHKey: server.ClientKey, KnownHosts: server.KnownAs("git.invalid:22")},
		CABundle:    pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encrypted.Certificate().Raw}),
	}
	for _, setting := range []string{
		as("me:p%40ss-marker", plain), as("me:p%40ss-marker", encrypted),
		"ALL_PROXY=socks5://" + socksProxy(t, "git.invalid\x00\x16", server.Address),
	} {
		setProxies(t, setting)
		wantFiles(t, mustPoll(t, newSource(t), r), files{"f": "1"})
	}

	for setting, says := range map[string]string{
		as("me:wrong-marker", plain):          "HTTP 407 Proxy Authentication Required; check that it admits git.invalid:22, or add that host to NO_PROXY",
		"ALL_PROXY=socks4://me:marker@a.test": "must begin with",
	} {
		setProxies(t, setting)
		_, err := poll(t, newSource(t), r)
		wantError(t, err, nil, says)
		wantNoMarker(t, err.Error())
	}
	setProxies(t, as("silent", plain))
	_, err := newSource(t).Resolve(ctx, r)
	wantError(t, err, context.Canceled, repo.Dir)

	// The key on file must be the server's, whatever the proxy's address is.
	setProxies(t, as("me:p%40ss-marker", plain))
	r.Credentials.KnownHosts = server.KnownAs(plain.Listener.Addr().String())
	_, err = poll(t, newSource(t), r)
	wantError(t, err, ErrHostKey, "git.invalid is not in known_hosts")
}
