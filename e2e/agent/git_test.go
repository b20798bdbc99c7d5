package agent

import (
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/gittest"
)

func gitAway(s *site) {
	s.commit(files{
		"fixed/fleet.yaml": "correctDrift: {enabled: true}\n", "fixed/a.yaml": configMap("fixed", "git"),
		"watched/fleet.yaml": noOptions, "watched/a.yaml": configMap("watched", "git"), "watched/old.yaml": configMap("old", "git"),
		"held/fleet.yaml": noOptions, "held/a.yaml": configMap("held", "1"),
	})
	daemon := s.start()
	s.awaitRepo("Ready")
	// The broken bundle keeps old from being pruned.
	s.commit(files{"broken/fleet.yaml": noOptions, "broken/a.yaml": "kind: [", "held/fleet.yaml": "paused: true\n", "held/a.yaml": configMap("held", "2")}, "watched/old.yaml")
	s.awaitRepo("ErrApplied", "OutOfSync")

	restore := s.hideGit()
	enforced := func() {
		s.Helper()
		s.awaitRepo("GitError")
		s.edit("fixed", "hand")
		s.awaitValue("fixed", "git")
		s.edit("watched", "hand")
		s.awaitBundle("shop-watched", api.Modified)
		s.edit("watched", "git")
		s.awaitBundle("shop-watched", api.Ready)
		s.awaitBundle("shop-broken", api.ErrApplied, "broken/a.yaml")
		s.awaitBundle("shop-held", api.OutOfSync)
		s.wantValue("old", "git")
	}
	enforced()
	daemon.Stop(s)
	s.plumbline.CacheDir = s.TempDir()
	s.fail("cannot use the repository", s.agentArgs("--once")...)
	s.start()
	enforced()

	restore()
	s.commit(nil, "broken")
	s.awaitValue("old", absent)
}

func gitHangs(s *site) {
	server := s.serveGit(gittest.HTTPOptions{})
	s.commit(files{"a.yaml": configMap("a", "git")})
	s.once("--correct-drift")
	s.edit("a", "hand")
	server.HangAfter(0)
	s.start("--correct-drift", "--git-timeout", "1h")
	s.awaitValue("a", "git")
}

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
