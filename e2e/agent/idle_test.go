package agent

import (
	"fmt"
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// wantSilence lets the agent finish what it is doing, and then allows nothing but watches and heartbeats.
func (s *site) wantSilence(server *gittest.HTTPServer) {
	s.Helper()
	silentFor := func(polls int) error {
		requests := s.cluster.RequestsDuring(s, func() { s.awaitPolls(server, polls) })
		if requests = slices.DeleteFunc(requests, func(r controlplane.Request) bool { return r.Verb == "watch" || r.Heartbeat() }); len(requests) > 0 {
			return fmt.Errorf("an idle agent sent %v", requests)
		}
		return nil
	}
	harness.Eventually(s, func() error { return silentFor(3) })
	s.must(silentFor(8))
}

func (s *site) wantNoWrite(action func()) {
	s.Helper()
	for _, request := range s.cluster.RequestsDuring(s, action) {
		if request.Mutating() && !request.Heartbeat() {
			s.Errorf("with nothing to do, the agent sent: %s", request)
		}
	}
}

// A Deployment never becomes ready on this control plane.
var variety = files{
	"base/fleet.yaml": "unknownKey: 1\n",
	"base/all.yaml":   configMap("a", "git") + configMap("b", "git") + secret("key", "password: hunter2") + widgets + widget,
	"web/fleet.yaml":  "dependsOn: [{name: shop-base}]\ncorrectDrift: {enabled: true}\n",
	"web/web.yaml":    deployment("web", "web:1", "a"),
	"old/fleet.yaml":  noOptions,
	"old/kept.yaml":   "apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS-kept}\n",
}

// idle takes an agent through the states in which it has nothing to do, and through a restart.
func idle(s *site, server *gittest.HTTPServer, start func() *harness.Daemon) {
	daemon := start()
	s.awaitRepo("NotReady")
	s.commit(nil, "old")
	s.must(same(len(s.awaitRepo("NotReady").RetainedStatus), 1))
	s.wantSilence(server)

	s.edit("a", "hand")
	s.must(s.person.DeleteNamed(s.Context(), s.configMap("b")))
	s.awaitBundle("shop-base", api.Modified, `{"data":{"value":"git"}}`, "/b missing")
	s.awaitEvent("/b missing")
	s.awaitRepo("Modified", `{"data":{"value":"git"}}`, "/b missing")
	s.wantSilence(server)

	s.wantNoWrite(func() {
		daemon.Stop(s)
		s.plumbline.CacheDir = s.TempDir()
		daemon = start()
		s.awaitLog(daemon, "bundle=shop-base state=Modified")
		s.awaitLog(daemon, "bundle=shop-web state=NotReady")
		s.wantSilence(server)
	})
}

func idleWithFlags(s *site) {
	server := s.serveGit(gittest.HTTPOptions{})
	s.commit(variety)
	idle(s, server, func() *harness.Daemon { return s.start() })
}

func idleWithGitRepos(s *site) {
	server := s.serveGit(gittest.HTTPOptions{})
	s.commit(variety)
	s.run("agent", "--once")
	s.apply(gitRepo("shop", s.url, ""))
	idle(s, server, s.startForGitRepos)
}
