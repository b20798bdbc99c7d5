package agent

import (
	"encoding/base64"
	"fmt"
	"os"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// wantTable checks the start of each line that kubectl prints.
func (s *site) wantTable(command string, rows ...string) {
	s.Helper()
	lines := strings.Split(s.kubectl(command), "\n")
	s.must(same(len(lines), len(rows)))
	for i, line := range lines {
		if !strings.HasPrefix(strings.Join(strings.Fields(line), " "), rows[i]) {
			s.Errorf("kubectl %s printed %q, want %q", command, line, rows[i])
		}
	}
}

func gitRepoLifecycle(s *site) {
	s.commit(files{"a/a.yaml": configMap("a", "git"), "b/b.yaml": configMap("b", "git")})
	s.startForGitRepos()
	s.apply(gitRepo("shop", s.url, "paths: [a], imageScanInterval: 1m,"))
	s.kubectl("wait gitrepo/shop --for=condition=Ready --timeout=90s")
	s.kubectl("wait bundledeployment/shop-a --for=condition=Ready --timeout=0")
	s.wantTable("get gitrepos", "NAME REPO COMMIT READY STATE HELD AGE", fmt.Sprintf("shop %s %s 1/1 Ready", s.url, s.head[:10]))
	s.must(contains(s.run("status"), "warning: spec.imageScanInterval has no effect"))

	s.edit("a", "hand")
	s.kubectl("wait bundledeployment/shop-a --for=condition=InSync=false --timeout=90s")
	s.wantTable("get bundledeployments", "NAME REPO CLUSTER STATE DEPLOYED IN-SYNC HEALTHY SINCE", "shop-a shop local Modified True False True")

	s.apply(gitRepo("shop", s.url, "paths: [b],"))
	s.kubectl("wait gitrepo/shop --for=condition=Ready --timeout=90s")
	s.wantValue("a", absent)
	s.wantValue("b", "git")

	s.commit(files{"README.md": "This changes no bundle."})
	s.kubectl("wait gitrepo/shop --for=jsonpath={.status.commit}=" + s.head + " --timeout=90s")
	s.patch(s.gitRepo("shop"), "kubectl-patch", `{"spec":{"paused":true}}`) // That does not hold back its own deletion.
	s.awaitRepo("Ready")
	s.kubectl("delete gitrepo shop --timeout=90s")
	s.wantValue("b", absent)
	s.must(same(s.kubectl("get bundledeployments,secrets --output=name"), ""))
	s.must(contains(s.run("history", "shop-a"), "Deployed", "Drifted", "ConfigMap "+s.ns+"/a", "Deleted", "Removed", "Paused", "the spec was edited directly"))
	s.must(contains(s.run("history", "shop-b", "--topic", "deletions"), "the GitRepo was deleted"))
	s.must(same(strings.Count(s.run("history", "shop-b"), "Deployed"), 1))
	harness.Eventually(s, func() error {
		cached, err := os.ReadDir(s.plumbline.CacheDir)
		s.must(err)
		return same(len(cached), 0)
	})
}

func gitRepoKeepsResources(s *site) {
	s.commit(files{"a.yaml": configMap("a", "git")})
	s.startForGitRepos()
	s.apply(gitRepo("shop", s.url, ""))
	s.awaitRepo("Ready")
	uid := s.get(s.configMap("a")).GetUID()
	// The agent need not have handled the edit by the time of the deletion.
	s.patch(s.gitRepo("shop"), "kubectl-patch", `{"spec":{"keepResources":true}}`)
	s.must(s.person.DeleteNamed(s.Context(), s.gitRepo("shop")))
	s.awaitGone(s.gitRepo("shop"))
	s.wantValue("a", "git")

	s.apply(gitRepo("shop", s.url, ""))
	s.awaitRepo("Ready")
	s.must(same(s.get(s.configMap("a")).GetUID(), uid))
}

func gitRepoCredentials(s *site) {
	server := s.serveGit(gittest.HTTPOptions{TLS: true, Username: "robot", Password: "pass-first", Token: "pass-second"})
	daemon := s.startForGitRepos()
	s.apply(gitRepo("shop", s.url, fmt.Sprintf("clientSecretName: git, pollingInterval: 1h, caBundle: %s,", base64.StdEncoding.EncodeToString(server.CABundle))))
	s.awaitRepo("GitError", "clientSecretName: Secret "+s.ns+"/git does not exist")

	s.commit(files{"a.yaml": configMap("a", "1")})
	s.apply(secret("git", "username: robot, password: pass-first"))
	s.awaitRepo("Ready")

	s.apply(secret("git", "username: robot, password: pass-expired"))
	s.awaitRepo("GitError")
	s.wantHidden("pass-", s.run("status", "-o", "json"))

	s.commit(files{"a.yaml": configMap("a", "2")})
	s.apply(secret("git", "username: robot, password: pass-second"))
	s.awaitRepo("Ready")
	s.wantValue("a", "2")
	s.wantHidden("pass-", daemon.Log())
}

func gitReposOfOneURL(s *site) {
	server := s.serveGit(gittest.HTTPOptions{})
	s.startForGitRepos()
	for downloads, value := range []string{"1", "2"} {
		s.commit(files{"a/a.yaml": configMap("a", value), "b/b.yaml": configMap("b", value)})
		s.apply(gitRepo("shop", s.url, "paths: [a],") + gitRepo("other", s.url, "paths: [b],"))
		s.awaitValue("a", value)
		s.awaitValue("b", value)
		s.must(same(server.Counts().Fetches, downloads+1))
	}
}

// The agent adds its finalizer to the child, and must leave the rest as git spells it.
func gitRepoFromGit(s *site) {
	s.commit(files{"parent/child.yaml": gitRepo("child", s.url, "paths: [child], paused: false, pollingInterval: 1m,"), "child/a.yaml": configMap("a", "git")})
	s.startForGitRepos()
	s.apply(gitRepo("shop", s.url, "paths: [parent],"))
	s.awaitBundle("child-child", api.Ready)
	s.awaitBundle("shop-parent", api.Ready)
	s.must(same(s.get(s.gitRepo("child")).GetGeneration(), 1))

	s.commit(files{"parent/child.yaml": gitRepo("child", s.url, "paths: [child],")})
	s.awaitRepo("Ready")
	s.must(s.person.DeleteNamed(s.Context(), s.gitRepo("shop")))
	s.awaitValue("a", absent)
}

func definitionDeleted(s *site) {
	s.commit(files{"a.yaml": configMap("a", "git")})
	s.run("agent", "--once")
	daemon := s.startForGitRepos()
	s.apply(gitRepo("shop", s.url, ""))
	s.awaitRepo("Ready")
	s.kubectl("delete customresourcedefinition gitrepos.plumbline.dev --wait=false")
	s.awaitLog(daemon, "its objects stay")
	s.awaitGone(s.gitRepo("shop"))
	s.awaitGone(s.bundle("shop")) // Nobody keeps that verdict true any more.
	s.wantValue("a", "git")
	s.must(same(len(s.records()), 1))
}
