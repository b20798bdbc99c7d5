package agent

import (
	"fmt"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func twoFolders(s *site) {
	s.commit(files{"all/a/fleet.yaml": noOptions, "all/a/a.yaml": configMap("a", "1"), "all/b/fleet.yaml": noOptions, "all/b/b.yaml": configMap("b", "1")})
}

func mistypedPath(s *site) {
	twoFolders(s)
	s.startForGitRepos()
	s.apply(gitRepo("shop", s.url, "paths: [all/a, all/b],"))
	s.awaitRepo("Ready")
	uid := s.get(s.configMap("b")).GetUID()

	for fields, says := range map[string]string{
		"paths: [all/a, all/bb],":                   `"all/bb" finds no bundle`,
		"paths: [al/*], allowEmpty: true,":          `"al/*" finds no bundle`,
		"bundles: [{base: all/a}, {base: all/bc}],": "all/bc cannot be read",
	} {
		s.apply(gitRepo("shop", s.url, fields))
		s.awaitBundle("shop-all-b", api.ErrApplied, "is kept", says)
		s.awaitRepo("ErrApplied")
	}
	s.apply(gitRepo("shop", s.url, "paths: [all/a, all/b],"))
	s.awaitRepo("Ready")
	s.must(same(s.get(s.configMap("b")).GetUID(), uid))

	s.apply(gitRepo("shop", s.url, "paths: [all/a],"))
	s.awaitValue("b", absent)
}

// Each pass is a new process, so only the record tells where the bundle was.
func unreadableFolder(s *site) {
	twoFolders(s)
	s.once("--path", "all")
	uid := s.get(s.configMap("b")).GetUID()
	pass := s.agentArgs("--path", "all", "--once")

	s.git.Remove("all/b")
	s.git.Symlink("all/b", "../common")
	s.commit(files{"all/a/a.yaml": configMap("a", "2")})
	s.fail("all/b", pass...)
	s.wantValue("a", "2")
	if preview := s.plumbline.Run(s, "diff", s.git.Dir); preview.ExitCode != 2 || !strings.Contains(preview.Stdout+preview.Stderr, "all/b") {
		s.Errorf("the preview of a dangling link: %+v", preview)
	}

	s.commit(files{"common/fleet.yaml": noOptions, "common/b.yaml": configMap("b", "2")})
	s.run(pass...)
	s.wantValue("b", "2")

	s.git.Remove("all/b")
	s.git.Git("add", "--all")
	s.git.Git("update-index", "--add", "--cacheinfo", "160000,"+s.head+",all/b")
	s.git.Git("commit", "--message", "Add a submodule without an entry")
	s.fail("is kept", pass...)
	s.must(same(s.get(s.configMap("b")).GetUID(), uid))
}

func targetsWithoutHub(s *site) {
	const labelled = "targets: [{clusterSelector: {matchLabels: {env: %s}}}],"
	s.commit(files{"a/fleet.yaml": noOptions, "a/a.yaml": configMap("a", "1")})
	s.must(s.person.EnsureNamespace(s.Context(), s.ns))
	s.plumbline.StartDaemon(s, "agent", "--poll-interval", "150ms", "--cluster-label", "env=prod")
	s.apply(gitRepo("shop", s.url, fmt.Sprintf(labelled, "staging")))
	s.must(contains(strings.Join(s.awaitRepo("Ready").Warnings, "\n"), "targets do not match"))
	s.wantValue("a", absent)

	s.apply(gitRepo("shop", s.url, fmt.Sprintf(labelled, "prod")))
	s.awaitValue("a", "1")

	s.apply(gitRepo("shop", s.url, "targets: [{clusterGroup: europe}],"))
	s.awaitBundle("shop-a", api.OutOfSync, "targets do not match")
	s.commit(files{"a/a.yaml": configMap("a", "2"), "b/fleet.yaml": "overrideTargets: [{clusterName: local}]", "b/b.yaml": configMap("b", "1")})
	s.awaitValue("b", "1")
	s.awaitRepo("OutOfSync")
	s.wantValue("a", "1")

	s.apply(gitRepo("shop", s.url, ""))
	s.awaitValue("a", "2")
}
