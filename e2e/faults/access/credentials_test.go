package access

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"k8s.io/client-go/tools/clientcmd"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/faults/stage"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// startQuoter plays a git server, a chart repository and a registry that refuse everything, and quote the
// credentials wherever their protocol has room. A path that holds "status" gets an HTTP error instead.
func startQuoter(s *stage.Stage) (host string, said *transcript) {
	said = &transcript{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, given := r.BasicAuth()
		quoted := said.say(fmt.Sprintf("%s: %s %q %s %s %s", tattled, password, password, inJSON(password), url.QueryEscape(password), r.Header.Get("Authorization")))
		switch {
		case !given:
			w.Header().Set("WWW-Authenticate", `Basic realm="all"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "status"):
			http.Error(w, quoted, http.StatusForbidden)
		case path.Base(r.URL.Path) == "refs":
			w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
			_, _ = fmt.Fprintf(w, "001e# service=git-upload-pack\n0000%04xERR %s", len(quoted)+8, quoted)
		case path.Base(r.URL.Path) == "index.yaml":
			_, _ = fmt.Fprintf(w, "apiVersion: v1\nentries: {app: [{name: app, version: %s, urls: [app.tgz]}]}\n", inJSON(quoted))
		default:
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			_, _ = fmt.Fprintf(w, `{"errors": [{"code": "UNSUPPORTED", "message": %s}]}`, inJSON(quoted))
		}
	}))
	s.Cleanup(server.Close)
	return server.Listener.Addr().String(), said
}

// refusedRemotes makes GitRepos whose git credentials are all refused, and waits until they say so.
func (x *search) refusedRemotes() {
	host, said := startQuoter(x.Stage)
	sshServer := gittest.NewSSHServer(x)
	key := func(what, passphrase string) string {
		_, private, err := ed25519.GenerateKey(nil)
		x.Must(err)
		block, err := ssh.MarshalPrivateKey(private, x.word(what)) // The comment is part of the key's file.
		if passphrase != "" {
			block, err = ssh.MarshalPrivateKeyWithPassphrase(private, "", []byte(passphrase))
			x.markers[what] = strings.Split(string(pem.EncodeToMemory(block)), "\n")[4]
		}
		x.Must(err)
		return string(pem.EncodeToMemory(block))
	}
	type data = map[string]string
	remotes := map[string]struct {
		url, says string
		data      data
	}{
		"password":   {"http://" + host + "/a", tattled, data{"username": "robot", "password": x.awkward("git password")}},
		"token":      {"http://" + host + "/a", tattled, data{"token": x.word("git token")}},
		"status":     {"http://" + host + "/status", "HTTP 403", data{"username": "robot", "password": x.awkward("git password, refused by status")}},
		"in-url":     {"http://" + url.UserPassword("robot", x.awkward("password in the URL")).String() + "@" + host + "/a", tattled, nil},
		"as-user":    {"http://" + x.word("token in the URL") + "@" + host + "/a", tattled, nil},
		"bad-url":    {"http://robot:" + x.word("password in a malformed URL") + "/%#@" + host + "/a", "invalid repository URL", nil},
		"key":        {sshServer.URL(x.Git), "credentials refused", data{"ssh-privatekey": key("SSH key", "")}},
		"bad-key":    {sshServer.URL(x.Git), "key", data{"ssh-privatekey": "-----BEGIN OPENSSH PRIVATE KEY-----\n" + x.word("malformed SSH key")}},
		"passphrase": {sshServer.URL(x.Git), "passphrase", data{"ssh-privatekey": key("locked SSH key", "right"), "passphrase": x.awkward("passphrase")}},
	}
	var manifests []string
	for name, r := range remotes {
		if r.data == nil {
			r.data = data{}
		}
		r.data["known_hosts"] = string(sshServer.KnownHosts)
		manifests = append(manifests, secret("$WORKSPACE", name, r.data), fmt.Sprintf(
			"{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: %s, namespace: $WORKSPACE}, spec: {repo: %q, clientSecretName: %[1]s, pollingInterval: 10m}}", name, r.url))
	}
	x.Apply(manifests...)
	for name, r := range remotes {
		x.AwaitError(name, r.says)
	}
	x.holds(said.take(), "git password", "git token", "password in the URL", "token in the URL")
	x.Must(stage.Contains(x.Kubectl("get gitrepos -n $WORKSPACE as-user"), "http://"+host+"/a"))
}

// defaultCredentialWaits has gitcredential open a private repository, and stay away from a public one.
func defaultCredentialWaits(s *stage.Stage, flags ...string) {
	private := gittest.NewHTTPServer(s, gittest.HTTPOptions{Token: "company"})
	public := gittest.NewHTTPServer(s, gittest.HTTPOptions{})
	credential := map[string]string{"username": "robot", "password": "company"}
	s.StartAgent(flags...)
	s.Apply(secret("$HOME", "gitcredential", credential), secret("$WORKSPACE", "gitcredential", credential))
	for i, step := range []struct {
		server *gittest.HTTPServer
		shared bool
	}{{private, false}, {public, false}, {public, len(flags) > 0}} {
		s.URL = step.server.URL(s.Git)
		s.Apply(s.GitRepo(fmt.Sprint("shareCredentials: ", step.shared)))
		s.Commit(plain("plain", "defaultNamespace: $NS", stage.ConfigMap("$NS", "a", fmt.Sprint(i))))
		s.AwaitReady()
	}
	s.Must(stage.Same(public.Counts().Fetches > 0, true))
	s.Must(stage.Same(public.Counts().WithCredentials, 0))
}

// quoteTokens has a proxy refuse the requests that match, and quote their tokens.
func quoteTokens(p *proxy.Proxy, match func(*proxy.Call) bool) *transcript {
	said := &transcript{}
	p.Intercept(func(call *proxy.Call) {
		if token := call.HTTP.Header.Get("Authorization"); token != "" && match(call) {
			call.Refuse(http.StatusInternalServerError, said.say(tattled+": "+token))
		}
	})
	return said
}

func awaitLog(s *stage.Stage, d *harness.Daemon, pattern string) {
	s.Helper()
	harness.Eventually(s, func() error {
		if !regexp.MustCompile(pattern).MatchString(d.Log()) {
			return fmt.Errorf("%s is not in the log", pattern)
		}
		return nil
	})
}

// refusedSignIn has the API server's proxy quote a visitor's token.
func (x *search) refusedSignIn(p *proxy.Proxy, listener *harness.Daemon) {
	token := x.word("sign-in token")
	said := quoteTokens(p, func(call *proxy.Call) bool { return strings.HasSuffix(call.HTTP.Header.Get("Authorization"), token) })
	code, page := visit(x.Stage, newBrowser(x.Stage), listener.URL(x)+"/signin", url.Values{"token": {token}})
	x.Must(stage.Same(code, http.StatusServiceUnavailable))
	x.clean("the sign-in page", page)
	awaitLog(x.Stage, listener, "cannot sign a visitor in.*"+tattled)
	x.holds(said.take(), "sign-in token")
}

func credentialsStayHidden(s *stage.Stage) {
	x := newSearch(s)
	config := s.Cluster.Config(controlplane.Agent)
	config.BearerToken = x.token
	p := proxy.Start(s, config)
	s.Plumbline.Kubeconfig = p.Kubeconfig
	agent := x.startAgent()
	x.refusedRemotes()

	host, said := startQuoter(s)
	s.Commit(stage.Files{
		"index/fleet.yaml":    "helm: {repo: 'http://" + host + "/charts', chart: app, version: 1.0.0}\n",
		"status/fleet.yaml":   "helm: {repo: 'http://" + host + "/status', chart: app}\n",
		"registry/fleet.yaml": "helm: {repo: 'oci://" + host + "/charts/app'}\n",
		"in-git/fleet.yaml":   "helm: {chart: 'git::http://" + host + "/charts.git//app'}\n",
		"sound/fleet.yaml":    "{}\n", "sound/a.yaml": stage.ConfigMap("$NS", "a", "1"),
	})
	s.Apply(secret("$HOME", "charts", map[string]string{"username": "robot", "password": x.awkward("chart password"), "basicHTTP": "true"}),
		s.GitRepo("helmSecretName: charts", "helmRepoURLRegex: '.*'"))
	s.AwaitBundle("shop-status", api.ErrApplied, "403")
	for _, name := range []string{"index", "registry", "in-git"} {
		s.AwaitBundle("shop-"+name, api.ErrApplied)
	}
	s.AwaitBundle("shop-sound", api.Ready)
	x.holds(said.take(), "chart password")
	x.Must(stage.Contains(x.run("diff --name=shop "+s.Git.Dir), "403"))
	x.refusedSignIn(p, agent)

	said = quoteTokens(p, func(call *proxy.Call) bool { return call.Resource == "configmaps" })
	s.Commit(stage.Files{"sound/a.yaml": stage.ConfigMap("$NS", "a", "2")})
	s.AwaitBundle("shop-sound", api.ErrApplied, tattled)
	x.everywhere(agent, "shop-registry", "shop-sound")
	x.holds(said.take(), "kubeconfig token")
	quoteTokens(p, func(call *proxy.Call) bool { return call.Resource != "" })
	x.Must(stage.Contains(x.run("status"), tattled))
	p.Intercept(nil)

	// Credentials from flags, which the agent's GitRepo repeats.
	x.Must(stage.Contains(x.run("agent --once --log-level=debug --name=flags --repo=http://robot:"+x.word("password in a flag")+"@"+host+"/a"), tattled))
	x.clean("the GitRepo from flags", s.Kubectl("get gitrepo flags -n $HOME -o json"))
	x.stored()
}

// watchedHub reaches its API server through a proxy.
type watchedHub struct {
	*harness.Hub
	proxy *proxy.Proxy
}

func startWatchedHub(t *testing.T, cluster *harness.Cluster) watchedHub {
	hub := cluster.StartHub(t, "--log-level=debug")
	return watchedHub{hub, proxy.Start(t, cluster.Config(controlplane.Agent))}
}

func hubHidesSecrets(s *stage.Stage, hub watchedHub, webhook *tattler) {
	x := newSearch(s)
	x.daemons = append(x.daemons, hub.Daemon)
	invitation := s.Join(hub.Hub)
	text, err := os.ReadFile(strings.TrimPrefix(invitation, "--config="))
	s.Must(err)
	word := regexp.MustCompile(`plj1\.[\w-]+`).FindString(string(text))
	token, err := join.ParseToken(word)
	s.Must(err)
	x.markers["join token"], x.markers["whole join token"] = signature(token.Bearer), signature(word)

	// The agent reaches the hub through a proxy, which at first refuses the join token.
	kubeconfig, err := clientcmd.BuildConfigFromFlags("", hub.proxy.Kubeconfig)
	s.Must(err)
	ca := filepath.Join(s.TempDir(), "ca.pem")
	s.Must(os.WriteFile(ca, kubeconfig.CAData, 0o600))
	said := quoteTokens(hub.proxy, func(*proxy.Call) bool { return true })
	agent := x.startAgent("--hub-url="+kubeconfig.Host, "--hub-ca-file="+ca, "--hub-token="+word, "--hub-heartbeat=1s")
	awaitLog(s, agent, "joining the hub.*"+tattled)
	x.holds(said.take(), "join token")
	hub.proxy.Intercept(nil)
	x.refusedRemotes()

	password := x.awkward("shared password")
	s.URL = gittest.NewHTTPServer(s, gittest.HTTPOptions{Username: "robot", Password: password}).URL(s.Git)
	name := x.plantValues("1")
	s.Commit(valuesChart(""))
	s.Commit(x.secretsInGit("1"))
	said, allow := webhook.refuse("/shared-")
	s.Apply(secret("$WORKSPACE", "git", map[string]string{"username": "robot", "password": password}),
		secret("$WORKSPACE", "hook", map[string]string{"gitlab": x.word("webhook secret")}),
		s.GitRepo("clientSecretName: git", "shareCredentials: true", "webhookSecret: hook"))
	// Another story shares credentials too, so the first refusal in the log may not be of this one's.
	harness.Eventually(s, func() error { return x.finds(said.String(), "shared password") })
	awaitLog(s, hub.Daemon, "webhook.*denied.*"+tattled)
	allow()
	s.AwaitReady()

	for given, want := range map[string]int{x.markers["webhook secret"]: http.StatusAccepted, x.word("wrong webhook secret"): http.StatusUnauthorized} {
		event := fmt.Sprintf(`{"ref": "refs/heads/main", "project": {"git_http_url": %q, "default_branch": "main"}}`, s.URL)
		request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, hub.URL+"/webhook", strings.NewReader(event))
		s.Must(err)
		request.Header = http.Header{"X-Gitlab-Event": {"Push Hook"}, "X-Gitlab-Token": {given}, "Content-Type": {"application/json"}}
		code, answer := send(s, http.DefaultClient, request)
		s.Must(stage.Same(code, want))
		x.clean("the webhook's answer", answer)
	}

	// The token that the agent has traded for.
	said = quoteTokens(hub.proxy, func(call *proxy.Call) bool { return call.Subresource == "status" })
	s.Edit("$NS", name, "hand")
	awaitLog(s, agent, "cannot report to the hub.*"+tattled)
	hub.proxy.Intercept(nil)
	x.markers["agent's token"] = signature(strings.TrimSpace(said.take()))
	x.holds(s.Kubectl("get secrets -n $HOME -o json"), "agent's token")
	harness.Eventually(s, func() error { return stage.Contains(x.run("status -n $WORKSPACE"), "Modified") })
	x.everywhere(hub.Daemon, "shop-chart")
	x.clean("a Cluster", s.Kubectl("get clusters,clusterregistrations -n $WORKSPACE -o json"))
}
