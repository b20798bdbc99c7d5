package agent

import (
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func emptiedRepository(s *site) {
	server := s.serveGit(gittest.HTTPOptions{})
	s.commit(files{"a.yaml": configMap("a", "git")})
	daemon := s.start()
	s.awaitRepo("Ready")
	s.commit(nil, "a.yaml")
	s.awaitRepo("GitError", "allowEmpty")
	s.awaitPolls(server, 30) // With a backoff, these would take longer than a test waits.
	s.wantValue("a", "git")
	s.edit("a", "hand")
	s.awaitBundle("shop", api.Modified)

	daemon.Stop(s)
	s.fail("allowEmpty", s.agentArgs("--once")...)
	s.wantValue("a", "hand")
	s.once("--allow-empty")
	s.wantValue("a", absent)
	s.must(same(len(s.records()), 0))
}

func paused(s *site) {
	s.commit(files{"a/fleet.yaml": noOptions, "a/a.yaml": configMap("a", "1"), "b/fleet.yaml": noOptions, "b/b.yaml": configMap("b", "1")})
	s.startForGitRepos()
	s.apply(gitRepo("shop", s.url, "correctDrift: {enabled: true},"))
	s.awaitRepo("Ready")
	s.patch(s.gitRepo("shop"), "kubectl-patch", `{"spec":{"paused":true}}`)
	s.awaitRepo("Ready")

	s.edit("a", "hand")
	s.awaitBundle("shop-a", api.Modified)
	s.commit(files{"a/a.yaml": configMap("a", "2"), "c/fleet.yaml": noOptions, "c/c.yaml": configMap("c", "1")}, "b")
	s.awaitRepo("OutOfSync", "OutOfSync(3)")
	s.wantValue("a", "hand")
	s.wantValue("b", "1")
	s.wantValue("c", absent)

	s.patch(s.gitRepo("shop"), "kubectl-patch", `{"spec":{"paused":false}}`)
	s.awaitRepo("Ready")
	s.wantValue("a", "2")
	s.wantValue("b", absent)
	s.wantValue("c", "1")
}

func pausedWithoutGit(s *site) {
	s.commit(files{"a.yaml": configMap("a", "git")})
	s.startForGitRepos()
	s.apply(gitRepo("shop", s.url, "correctDrift: {enabled: true},"))
	s.awaitRepo("Ready")
	s.hideGit()
	s.patch(s.gitRepo("shop"), "kubectl-patch", `{"spec":{"paused":true}}`)
	s.awaitRepo("GitError")
	s.edit("a", "hand")
	s.awaitBundle("shop", api.Modified)
	s.wantValue("a", "hand")

	s.patch(s.gitRepo("shop"), "kubectl-patch", `{"spec":{"paused":false}}`)
	s.awaitValue("a", "git")
}

// markedWithoutGit has the record alone tell that an object with another bundle's mark has not moved there.
func markedWithoutGit(s *site) {
	s.commit(files{"a.yaml": configMap("a", "git")})
	s.once()
	s.hideGit()
	s.plumbline.CacheDir = s.TempDir()
	s.start()
	s.awaitRepo("GitError")
	s.patch(s.configMap("a"), "kubectl-patch", s.expand(`{"metadata":{"annotations":{"plumbline.dev/owner":"$NS/other/other"}},"data":{"value":"hand"}}`))
	s.awaitBundle("shop", api.Modified)
}
