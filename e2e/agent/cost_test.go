package agent

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// TestCost counts requests, and checks that what saves them costs no safety.
func TestCost(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, controlplane.Options{})
	for _, step := range []story{
		{"work follows change", workFollowsChange},
		{"a large install writes nothing beside a stranger", largeInstallRefuses},
		{"a stranger that appears after the census is left alone", strangerAfterCensus},
		{"reads stand in for a census that fails", censusFails},
		{"a confined agent takes no census", confinedTakesNoCensus},
		{"limits of rate and size reach the clients", limitsReachClients},
		{"a bundle that was left alone joins a cycle", untouchedBundleInCycle},
	} {
		t.Run(step.name, func(t *testing.T) { step.tell(newSite(t, cluster)) })
	}
}

// numbered returns ConfigMaps whose names no other story has.
func numbered(prefix string, n int) string {
	var all strings.Builder
	for i := range n {
		all.WriteString(configMap(fmt.Sprint("$NS-", prefix, "-", i), "git"))
	}
	return all.String()
}

func (s *site) throughProxy() *proxy.Proxy {
	p := proxy.Start(s, s.cluster.Config(controlplane.Agent))
	s.plumbline.Kubeconfig = p.Kubeconfig
	return p
}

func countOf(requests []proxy.Request, verb, resource string) (n int) {
	for _, r := range requests {
		if r.Verb == verb && r.Resource == resource {
			n++
		}
	}
	return n
}

func workFollowsChange(s *site) {
	const bundles, each = 30, 4
	server, p, all := s.serveGit(gittest.HTTPOptions{}), s.throughProxy(), files{}
	for i := range bundles {
		all[fmt.Sprint("b", i, "/fleet.yaml")], all[fmt.Sprint("b", i, "/all.yaml")] = "defaultNamespace: $NS\n", numbered(fmt.Sprint("b", i), each)
	}
	s.commit(all)
	s.start()
	s.awaitRepo("Ready")
	s.wantSilence(server)
	install := p.Requests()
	s.must(same(countOf(install, "patch", "configmaps"), bundles*each))
	if reads := countOf(install, "get", "configmaps"); reads >= bundles {
		s.Errorf("the first install read %d of %d objects", reads, bundles*each)
	}
	for verb, resource := range map[string]string{"get": "namespaces", "list": "secrets"} {
		if n := countOf(install, verb, resource); n >= bundles {
			s.Errorf("the first install of %d bundles sent %s %s %d times", bundles, verb, resource, n)
		}
	}

	s.commit(files{"b7/all.yaml": strings.Replace(numbered("b7", each), `"git"`, `"new"`, 1)})
	s.awaitRepo("Ready")
	s.wantSilence(server)
	s.wantValue(s.ns+"-b7-0", "new")
	if change := p.Requests()[len(install):]; len(change) > 12 {
		s.Errorf("one changed object cost %d requests: %v", len(change), change)
	}
}

// The first commit leaves a census behind, which must not be used for the second.
func largeInstallRefuses(s *site) {
	p := s.throughProxy()
	s.commit(files{"a/fleet.yaml": noOptions, "a/all.yaml": numbered("a", 20)})
	s.start()
	s.awaitRepo("Ready")
	s.apply(configMap("$NS-b-39", "stranger"))
	s.commit(files{"b/fleet.yaml": noOptions, "b/all.yaml": numbered("b", 40)})
	s.awaitBundle("shop-b", api.ErrApplied, "b-39", "already exists")
	if i := slices.IndexFunc(p.Requests(), func(r proxy.Request) bool { return r.Writes() && strings.HasPrefix(r.Name, s.ns+"-b-") }); i >= 0 {
		s.Errorf("a refused install sent %s", p.Requests()[i])
	}
}

func strangerAfterCensus(s *site) {
	p, name := s.throughProxy(), s.ns+"-a-39"
	var appear sync.Once
	p.Intercept(func(call *proxy.Call) {
		if call.Writes() && call.Name == name {
			appear.Do(func() {
				if _, err := s.cluster.KubectlWithInput(s.Context(), s.expand(configMap(name, "stranger")), "create", "--filename=-"); err != nil {
					s.Error(err)
				}
			})
		}
	})
	s.commit(files{"a/fleet.yaml": noOptions, "a/all.yaml": numbered("a", 40)})
	s.fail("already exists", append(s.agentArgs(), "--once")...)
	s.wantValue(name, "stranger")

	s.commit(files{"b/fleet.yaml": noOptions, "b/all.yaml": numbered("b", 1)}, "a")
	s.once()
	s.awaitGone(s.configMap(s.ns + "-a-0"))
	s.wantValue(name, "stranger")
}

func censusFails(s *site) {
	p := s.throughProxy()
	var refused atomic.Int32
	p.Intercept(func(call *proxy.Call) {
		if strings.Contains(call.HTTP.Header.Get("Accept"), "as=Table") {
			refused.Add(1)
			call.Refuse(http.StatusForbidden, "no census")
		}
	})
	s.cluster.MustKubectl(s, "create", "namespace", s.ns)
	s.apply(configMap("$NS-a-39", "stranger"))
	s.commit(files{"a/fleet.yaml": noOptions, "a/all.yaml": numbered("a", 40)})
	s.fail("already exists", s.agentArgs("--once")...)
	s.must(same(refused.Load(), 1))
	s.must(same(countOf(p.Requests(), "patch", "configmaps"), 0))
}

func confinedTakesNoCensus(s *site) {
	p := s.throughProxy()
	s.commit(files{"a/fleet.yaml": "defaultNamespace: $NS\n", "a/all.yaml": numbered("a", 40)})
	s.once("--allowed-namespace", s.ns)
	s.wantValue(s.ns+"-a-39", "git")
	if i := slices.IndexFunc(p.Requests(), func(r proxy.Request) bool { return r.Verb == "list" && r.Namespace == "" }); i >= 0 {
		s.Errorf("a confined agent sent %s", p.Requests()[i])
	}
}

func limitsReachClients(s *site) {
	p := s.throughProxy()
	s.commit(files{"a/fleet.yaml": noOptions, "a/all.yaml": numbered("a", 40)})
	slow := []string{"--qps", "0.001", "--burst", "1"} // A second request would have to wait for longer than its timeout.
	s.fail("rate limiter", append(s.agentArgs("--once"), slow...)...)
	s.must(same(len(p.Requests()), 1))
	s.awaitLog(s.plumbline.StartDaemon(s, append([]string{"hub"}, slow...)...), "rate limiter")
	s.must(same(len(p.Requests()), 2))
	s.fail("--max-repo-size", s.agentArgs("--once", "--max-repo-size", "1Ki")...)

	s.awaitLog(s.start("--leader-elect", "--qps", "0.001", "--burst", "30"), "rate limiter")
	spent := len(p.Requests())
	harness.Eventually(s, func() error { return same(countOf(p.Requests()[spent:], "update", "leases") > 0, true) })
}

func untouchedBundleInCycle(s *site) {
	s.commit(files{
		"a/fleet.yaml": "dependsOn: [{name: shop-b}]\n", "a/all.yaml": numbered("a", 1),
		"b/fleet.yaml": noOptions, "b/all.yaml": numbered("b", 1),
	})
	s.start()
	s.awaitRepo("Ready")
	s.commit(files{"b/fleet.yaml": "dependsOn: [{name: shop-a}]\n"})
	s.awaitBundle("shop-a", api.ErrApplied, "cycle")
	s.commit(files{"b/fleet.yaml": noOptions})
	s.awaitRepo("Ready")
}
