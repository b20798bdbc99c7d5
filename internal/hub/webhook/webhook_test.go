package webhook

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/crds"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/limits"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sign(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return hex.EncodeToString(mac.Sum(nil))
}

func post(body string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

func push(repo, ref string) string {
	return fmt.Sprintf(`{"ref": %q, "repository": {"clone_url": "https://git.test/%[2]s.git", "ssh_url": "git@git.test:%[2]s.git", "default_branch": "main"}}`, ref, repo)
}

func github(event, secret, body string) *http.Request {
	return post(body, "X-GitHub-Event", event, "X-Hub-Signature-256", "sha256="+sign(secret, body))
}

func gitea(secret, signed, body string) *http.Request {
	return post(body, "X-Gitea-Event", "push", "X-Gitea-Signature", sign(secret, signed), "X-GitHub-Event", "push")
}

func gitlab(token string) *http.Request {
	return post(`{"ref": "refs/heads/main", "project": {"git_http_url": "https://git.test/acme/shop.git", "default_branch": "main"}}`,
		"X-Gitlab-Event", "Push Hook", "X-Gitlab-Token", token)
}

func TestWebhooks(t *testing.T) {
	ctx := t.Context()
	plane, err := controlplane.Start(ctx, controlplane.Options{})
	must(t, err)
	t.Cleanup(plane.Stop)
	config := plane.Config(controlplane.Person)
	config.QPS = -1
	installer, err := kube.NewClient(config)
	must(t, err)
	must(t, crds.Ensure(ctx, installer, "gitrepos"))
	scheme := runtime.NewScheme()
	must(t, api.AddToScheme(scheme))
	must(t, corev1.AddToScheme(scheme))
	c, err := client.New(config, client.Options{Scheme: scheme})
	must(t, err)

	const hub, team = "hub", "team"
	for _, name := range []string{hub, team} {
		must(t, c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	shared := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: hub, Name: "gitjob-webhook"},
		StringData: map[string]string{"github": "s3-hub", "gitlab": "s3-lab\n", "gogs": "s3-gogs", "gitea": "s3-tea"},
	}
	must(t, c.Create(ctx, shared))
	must(t, c.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: "own"}, StringData: map[string]string{"github": "s3-own", "gitea": ""}}))
	const shop = "https://git.test/acme/shop"
	for name, spec := range map[string]api.GitRepoSpec{
		"default": {Repo: shop},
		"ssh":     {Repo: "ssh://git@git.test:2222/Acme/shop.git", Branch: "main"},
		"dev":     {Repo: shop, Branch: "team/dev"},
		"pinned":  {Repo: shop, Revision: "v1"},
		"similar": {Repo: shop + "-2"},
		"own":     {Repo: shop, WebhookSecret: "own"},
		"lost":    {Repo: shop, WebhookSecret: "lost"},
	} {
		must(t, c.Create(ctx, &api.GitRepo{ObjectMeta: metav1.ObjectMeta{Namespace: team, Name: name}, Spec: spec}))
	}

	var log bytes.Buffer
	handler, marks := Handler(c, c, hub, limits.Web{}, slog.New(slog.NewTextHandler(&log, nil))), map[string]string{}
	send := func(t *testing.T, r *http.Request, code int, want string) string {
		t.Helper()
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, r)
		var repos api.GitRepoList
		must(t, c.List(ctx, &repos))
		var fetched []string
		for _, repo := range repos.Items {
			if mark := repo.Annotations[api.FetchAnnotation]; mark != marks[repo.Name] {
				marks[repo.Name], fetched = mark, append(fetched, repo.Name)
			}
		}
		if got := strings.Join(fetched, " "); answer.Code != code || got != want {
			t.Errorf("answered %d %q and fetched %q; want %d and %q", answer.Code, answer.Body, got, code, want)
		}
		return fmt.Sprint(answer.Header(), answer.Body)
	}

	main := push("acme/shop", "refs/heads/main")
	form := "payload=" + url.QueryEscape(main)
	for name, c := range map[string]struct {
		request *http.Request
		code    int
		fetched string
	}{
		"GitHub":               {github("push", "s3-hub", main), 202, "default ssh"},
		"GitHub's form":        {github("push", "s3-hub", form), 202, "default ssh"},
		"GitLab":               {gitlab("s3-lab"), 202, "default ssh"},
		"Gitea":                {gitea("s3-tea", main, main), 202, "default ssh"},
		"Gitea's form":         {gitea("s3-tea", main, form), 202, "default ssh"},
		"Gitea, by Fleet's":    {gitea("s3-gogs", main, main), 202, "default ssh"},
		"a GitRepo's secret":   {github("push", "s3-own", main), 202, "own"},
		"another branch":       {github("push", "s3-hub", push("acme/shop", "refs/heads/team/dev")), 202, "dev"},
		"an unfollowed branch": {github("push", "s3-own", push("acme/shop", "refs/heads/other")), 202, ""},
		"a tag":                {github("push", "s3-hub", push("acme/shop", "refs/tags/main")), 202, ""},
		"a ping":               {github("ping", "s3-own", main), 202, ""},
		"an unknown repo":      {github("push", "s3-hub", push("acme/other", "refs/heads/main")), 202, ""},
		"another's secret":     {github("push", "s3-own", push("acme/shop-2", "refs/heads/main")), 401, ""},
		"another host's key":   {github("push", "s3-tea", main), 401, ""},
		"a wrong token":        {gitlab("s3-la"), 401, ""},
		"no token":             {gitlab(""), 401, ""},
		"an empty secret":      {gitea("", main, main), 401, ""},
		"a changed body":       {gitea("s3-tea", main, main+" "), 401, ""},
		"no signature":         {post(main, "X-GitHub-Event", "push"), 401, ""},
		"an unknown host":      {post(main), 400, ""},
		"not JSON":             {github("push", "s3-hub", "<push>"), 400, ""},
		"a broken form":        {github("push", "s3-hub", "payload=%zz"), 400, ""},
		"too large":            {github("push", "s3-hub", main+strings.Repeat(" ", 5<<20)), 413, ""},
		"GET":                  {httptest.NewRequest(http.MethodGet, "/", http.NoBody), 405, ""},
	} {
		t.Run(name, func(t *testing.T) { send(t, c.request, c.code, c.fetched) })
	}

	must(t, c.Delete(ctx, shared))
	known := send(t, github("push", "s3-hub", main), 401, "")
	if unknown := send(t, github("push", "s3-hub", push("acme/other", "refs/heads/main")), 401, ""); known != unknown {
		t.Errorf("a known repository gets %q, and an unknown one %q", known, unknown)
	}
	if text := log.String(); strings.Contains(text, "s3-") || !strings.Contains(text, "repo=team/lost secret=team/lost") {
		t.Errorf("the log must name a missing Secret, and no secret:\n%s", text)
	}
}

func TestFormsOfOneURLAreIdentical(t *testing.T) {
	for _, address := range []string{
		"https://github.com/acme/shop", "https://me:token@GitHub.com/Acme/Shop.git/", "git@github.com:acme/shop.git",
		"github.com:acme/shop", "ssh://git@ssh.github.com:443/acme/shop.git", " http://github.com:80/acme/shop\n",
		"git@github.com:2222:acme/shop", "[git@github.com:2222]:acme/shop", "git@[github.com:2222]:/acme/shop",
	} {
		if got := identify(address); got != "github.com/acme/shop" {
			t.Errorf("%q is %q", address, got)
		}
	}
}

func FuzzParseEvent(f *testing.F) {
	f.Add(push("acme/shop", "refs/heads/main"), "sha256=00")
	f.Add("payload=%7B%7D", "")
	f.Fuzz(func(t *testing.T, body, proof string) {
		for _, h := range hosts {
			e, err := parseEvent(post("", h.eventHeader, h.pushEvents[0], h.proofHeader, proof).Header, []byte(body))
			if err == nil && e.provenBy([]byte("other than "+proof)) {
				t.Error("a wrong secret proves the event")
			}
		}
	})
}
