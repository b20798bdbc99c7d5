package agent

import (
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// privateRemoteBase has no Helm Secret. The record alone holds the pin, since the cache is lost.
func privateRemoteBase(s *site) {
	server := s.serveGit(gittest.HTTPOptions{Username: "robot", Password: "pass-base"})
	base := gittest.NewRepo(s)
	first := base.Commit("First", files{"web/kustomization.yaml": "resources: [a.yaml]", "web/a.yaml": s.expand(configMap("a", "1"))})
	kustomization := "resources: ['" + server.URL(base) + "//web']\n"
	s.commit(files{"kustomization.yaml": kustomization})
	daemon := s.startForGitRepos()
	s.apply(secret("git", "username: robot, password: pass-base") + gitRepo("shop", s.url, "clientSecretName: git, correctDrift: {enabled: true},"))
	s.awaitBundle("shop", api.Ready)
	s.wantValue("a", "1")
	s.must(contains(s.run("status", "-o", "json"), first))

	daemon.Stop(s)
	base.Commit("Second", files{"web/a.yaml": s.expand(configMap("a", "2"))})
	s.plumbline.CacheDir = s.TempDir()
	s.edit("a", "hand")
	s.startForGitRepos()
	s.awaitValue("a", "1")

	s.commit(files{"kustomization.yaml": kustomization + "# Again.\n"})
	s.awaitValue("a", "2")
	s.wantHidden("pass-base", s.run("status", "-o", "json"))
}
