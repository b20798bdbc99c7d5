package agent

import (
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func gitRepoReplacesFlags(s *site) {
	s.commit(files{"a.yaml": configMap("a", "1")})
	flagged := s.start()
	s.awaitRepo("Ready")
	uid := s.get(s.configMap("a")).GetUID()
	wantMark := func(want string) {
		s.Helper()
		s.must(same(s.get(s.gitRepo("shop")).GetAnnotations()[api.FromFlagsAnnotation], want))
	}

	// An agent that runs keeps its repository.
	s.apply(gitRepo("shop", s.url, ""))
	s.run("agent", "--once")
	wantMark("true")

	flagged.Stop(s)
	s.commit(files{"a.yaml": configMap("a", "2")})
	s.startForGitRepos()
	s.awaitValue("a", "2")
	s.must(same(len(s.awaitRepo("Ready").Warnings), 0))
	s.must(same(s.get(s.configMap("a")).GetUID(), uid))
	wantMark("")
	s.fail("is not from an agent's flags", s.agentArgs("--once")...)
}

// This is also what an agent finds that was cut off for the time of a handover.
func flagsYieldToGitRepo(s *site) {
	s.commit(files{"a.yaml": configMap("a", "1")})
	flagged := s.start("--listen", "127.0.0.1:0")
	s.awaitRepo("Ready")
	s.kubectl("annotate gitrepo shop " + api.FromFlagsAnnotation + "-")
	s.awaitLog(flagged, "is not from an agent's flags")
	flagged.AwaitForgotten(s, "shop")
	s.wantValue("a", "1")

	s.commit(files{"a.yaml": configMap("a", "2")})
	s.must(s.person.DeleteNamed(s.Context(), s.gitRepo("shop")))
	s.awaitValue("a", "2")
}

func droppedFlagsAreNotReady(s *site) {
	s.commit(files{"a.yaml": configMap("a", "1")})
	s.once()
	s.startForGitRepos()
	s.awaitRepo("NotServed", "remove the annotation")
	s.must(same(s.kubectl(`get gitrepo shop -o jsonpath={.status.conditions[?(@.type=="Ready")].status}`), "False"))

	// The repository is still that of the agent with the flags.
	s.once()
	s.awaitRepo("Ready")

	s.commit(files{"a.yaml": configMap("a", "2")})
	s.kubectl("annotate gitrepo shop " + api.FromFlagsAnnotation + "-")
	s.awaitValue("a", "2")
}
