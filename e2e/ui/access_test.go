package ui_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// visitor sends the requests that the page has no button for. It follows no redirect.
type visitor struct{ *http.Client }

type answer struct {
	status int
	header http.Header
	body   string
}

func newVisitor(t *testing.T) visitor {
	jar, err := cookiejar.New(nil)
	must(t, err)
	return visitor{&http.Client{Jar: jar, Timeout: harness.Patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
}

func signedIn(t *testing.T, server, token string) visitor {
	t.Helper()
	v := newVisitor(t)
	v.post(t, server+"/signin", url.Values{"token": {token}}).expect(t, http.StatusSeeOther)
	return v
}

func request(ctx context.Context, t *testing.T, method, address, body string, headers ...string) *http.Request {
	t.Helper()
	r, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	must(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Set(name, value); name == "Host" {
			r.Host = value
		}
	}
	return r
}

func (v visitor) send(t *testing.T, r *http.Request) answer {
	t.Helper()
	response, err := v.Do(r)
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return answer{response.StatusCode, response.Header, string(body)}
}

func (v visitor) get(t *testing.T, address string, headers ...string) answer {
	t.Helper()
	return v.send(t, request(t.Context(), t, http.MethodGet, address, "", headers...))
}

func (v visitor) post(t *testing.T, address string, form url.Values, headers ...string) answer {
	t.Helper()
	return v.send(t, request(t.Context(), t, http.MethodPost, address, form.Encode(), append(headers, "Content-Type: application/x-www-form-urlencoded")...))
}

// firstEvent returns the name and the data of a stream's first event.
func (v visitor) firstEvent(t *testing.T, address string) (event string) {
	t.Helper()
	response, err := v.Do(request(t.Context(), t, http.MethodGet, address, "", "Accept: text/event-stream"))
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	for lines := bufio.NewReader(response.Body); !strings.HasSuffix(event, "\n\n"); {
		line, err := lines.ReadString('\n')
		must(t, err)
		event += line
	}
	return event
}

func (a answer) expect(t *testing.T, status int) answer {
	t.Helper()
	if a.status != status {
		t.Fatalf("the status is %d, not %d:\n%s", a.status, status, a.body)
	}
	return a
}

func checkNotPaused(t *testing.T, s *site) {
	t.Helper()
	if paused := s.hub.Cluster.MustKubectl(t, "-n", workspace, "get", "bundles,gitrepos", "-o", "jsonpath={.items[*].spec.paused}"); paused != "" {
		t.Errorf("something was paused: %s", paused)
	}
}

func reader(t *testing.T, s *site, b tab) {
	home := s.hub.Cluster
	token := account(t, home, workspace, "reader", workspace, "get, list, watch")
	b.signIn(t, s.overview, token)
	b.sees(t, cell("settings", "prod"), "Modified")
	b.sees(t, cell("web", "canary"), "Ready")
	b.sees(t, cell("web", "prod"), "Ready")
	b.await(t, "!"+element("#closed-clusters"))
	b.look(t, "overview-reader")
	b.open(t, s.overview+"/bundles/web?cluster=prod")
	b.sees(t, "main", "shop/web")
	readersCommands(t, s, token)

	b.open(t, s.overview+"/bundles/web")
	b.sees(t, "#actions", "Read-only")
	b.await(t, element("#action-pause")+".disabled")
	v := signedIn(t, s.hub.URL, token)
	for _, action := range []string{"/bundles/web/actions/pause", "/bundles/web/actions/sync", "/bundles/web/actions/rollback", "/repos/shop/actions/pause"} {
		v.post(t, s.overview+action, nil).expect(t, http.StatusForbidden)
	}
	checkNotPaused(t, s)

	// Without the right to deployments, the sums are left.
	home.MustKubectl(t, "patch", "clusterrole", "reader", "--type=json",
		`--patch=[{"op": "replace", "path": "/rules/0/resources", "value": ["gitrepos", "bundles", "clusters"]}]`)
	harness.Eventually(t, func() error {
		if body := v.get(t, s.overview).body; !strings.Contains(body, "web on canary: Unknown") {
			return fmt.Errorf("without the right to deployments, the page is:\n%s", body)
		}
		return nil
	})
	b.open(t, s.overview)
	b.sees(t, "#closed-clusters", "2 clusters")
	b.sees(t, cell("settings", "prod"), "Modified")
	b.look(t, "overview-sums")

	home.MustKubectl(t, "-n", workspace, "delete", "rolebinding", "reader")
	harness.Eventually(t, func() error {
		if status := v.get(t, s.overview).status; status != http.StatusForbidden {
			return fmt.Errorf("without the role, the status is %d", status)
		}
		return nil
	})
}

func checkEmpty(t *testing.T, page, body string) {
	t.Helper()
	for _, fact := range []string{"Ready", "Modified", "canary", "file://"} {
		if strings.Contains(body, fact) {
			t.Errorf("%s shows %q", page, fact)
		}
	}
}

var everyPage = []string{"", "/clusters", "/clusters/prod", "/repos/shop", "/bundles/web", "/bundles/web/drift", "/bundles/web/rollout", "/bundles/web/actions/pause"}

func stranger(t *testing.T, s *site, b tab) {
	token := account(t, s.hub.Cluster, "elsewhere", "stranger", "elsewhere", "get, list, watch, patch")
	b.signIn(t, s.hub.URL, token)
	b.sees(t, "h1", "You have no access to "+workspace)
	b.look(t, "no-access")
	b.open(t, s.hub.URL+"/n/elsewhere")
	b.sees(t, "#empty")

	// The operator's watches are open, and must not serve anybody else.
	signedIn(t, s.hub.URL, s.operator).get(t, s.overview).expect(t, http.StatusOK)
	v, nobody := signedIn(t, s.hub.URL, token), newVisitor(t)
	for _, page := range everyPage {
		checkEmpty(t, page, v.get(t, s.overview+page).expect(t, http.StatusForbidden).body+v.firstEvent(t, s.overview+page))
		checkEmpty(t, page, nobody.get(t, s.overview+page).expect(t, http.StatusSeeOther).body+nobody.firstEvent(t, s.overview+page))
	}
	if strings.Contains(v.get(t, s.hub.URL+"/namespaces").expect(t, http.StatusOK).body, workspace) {
		t.Error("the list of namespaces has one that the visitor may not read")
	}
	v.post(t, s.overview+"/bundles/web/actions/pause", nil).expect(t, http.StatusForbidden)
	nobody.post(t, s.overview+"/bundles/web/actions/pause", nil).expect(t, http.StatusSeeOther)
	checkNotPaused(t, s)

	// The role that the page suggests opens it.
	b.open(t, s.overview)
	command := strings.Fields(strings.NewReplacer(`\`, "", "'", "").Replace(b.text(t, "#no-access pre")))
	s.hub.Cluster.MustKubectl(t, command[1:]...)
	s.hub.Cluster.MustKubectl(t, "-n", workspace, "create", "rolebinding", "stranger", "--role=plumbline-view", "--serviceaccount=elsewhere:stranger")
	b.open(t, s.overview)
	b.sees(t, cell("settings", "prod"), "Modified")
}

func guards(t *testing.T, s *site, _ tab) {
	v := signedIn(t, s.hub.URL, s.operator)
	pause := s.overview + "/bundles/web/actions/pause"
	for _, header := range []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://other.example"} {
		v.post(t, pause, nil, header).expect(t, http.StatusForbidden)
	}
	v.post(t, pause, url.Values{"back": {strings.Repeat("x", 1<<16)}}).expect(t, http.StatusBadRequest)
	policy := v.get(t, pause).expect(t, http.StatusOK).header.Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	checkNotPaused(t, s)

	// A second replica honours the first one's session, because cookies do not tell ports apart.
	replica := s.hub.StartDaemon(t, "hub", "--listen", "127.0.0.1:0").URL(t)
	v.get(t, replica+"/n/"+workspace).expect(t, http.StatusOK)

	signIn := newVisitor(t).post(t, replica+"/signin", url.Values{"token": {s.operator}, "next": {"//other.example/"}}, "X-Forwarded-Proto: https").expect(t, http.StatusSeeOther)
	cookie, err := http.ParseSetCookie(signIn.header.Get("Set-Cookie"))
	must(t, err)
	if !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.MaxAge <= 0 || strings.Contains(cookie.Value, s.operator) {
		t.Errorf("the cookie is %v", cookie)
	}
	if next := signIn.header.Get("Location"); next != "/" {
		t.Errorf("signing in leads to %s", next)
	}
	for attempt := 0; newVisitor(t).post(t, replica+"/signin", nil).status != http.StatusTooManyRequests; attempt++ {
		if attempt == 200 {
			t.Fatal("nothing limits attempts to sign in")
		}
	}
}

func laptop(t *testing.T, s *site, b tab) {
	link := s.hub.StartDaemon(t, "ui").Logged(t, `(http://127\.0\.0\.1:\d+/open\S+)`)
	server, _, _ := strings.Cut(link, "/open")
	other := newVisitor(t)
	other.get(t, link, "Host: other.example").expect(t, http.StatusMisdirectedRequest)
	other.get(t, server+"/open?code=guess")
	other.get(t, server).expect(t, http.StatusUnauthorized)

	b.open(t, link)
	b.sees(t, cell("web", "canary"), "Ready")
	b.follow(t, ".namespace")
	b.sees(t, ".choices", workspace)
	b.look(t, "namespaces")
	other.get(t, link)
	checkEmpty(t, "a used link", other.get(t, server+"/n/"+workspace).expect(t, http.StatusUnauthorized).body)
}
