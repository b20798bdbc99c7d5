package agent

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

func agentsStartTogether(s *site) {
	names := []string{"a", "b", "c", "d"}
	for _, name := range names {
		s.commit(files{name + "/config.yaml": configMap(name, "git")})
	}
	results := make([]harness.Result, len(names))
	var agents sync.WaitGroup
	for i, name := range names {
		agents.Go(func() {
			results[i] = s.plumbline.Run(s, "agent", "--once", "--repo", s.url, "--name", name, "--path", name)
		})
	}
	agents.Wait()
	for i, name := range names {
		if results[i].ExitCode != 0 {
			s.Fatalf("agent %s: %s", name, results[i].Stderr)
		}
		s.wantValue(name, "git")
	}
}

func standbyTakesOver(s *site) {
	s.commit(files{"a.yaml": configMap("a", "1")})
	leader := s.start("--leader-elect")
	s.awaitRepo("Ready")
	standby := s.start("--leader-elect", "--listen", "127.0.0.1:0")
	s.awaitLog(standby, "waiting for the lease")
	address := regexp.MustCompile(`address=(127\.0\.0\.1:\d+)`).FindStringSubmatch(standby.Log())[1]
	for _, path := range []string{"/healthz", "/readyz"} {
		response, err := http.Get("http://" + address + path)
		s.must(err)
		s.must(response.Body.Close())
		s.must(same(response.StatusCode, http.StatusOK))
	}

	s.commit(files{"a.yaml": configMap("a", "2")})
	s.awaitRepo("Ready")
	s.must(same(strings.Contains(standby.Log(), "new commit"), false))

	leader.Stop(s)
	s.commit(files{"a.yaml": configMap("a", "3")})
	s.awaitValue("a", "3")
}

func (s *site) configFile(content string) string {
	path := filepath.Join(s.TempDir(), "config.yaml")
	s.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func settings(s *site) {
	for _, name := range []string{"file", "also-file", "variable", "also-variable", "flag"} {
		s.commit(files{name + "/config.yaml": configMap(name, "git")})
	}
	config := s.configFile(fmt.Sprintf("repo: %s\nname: shop\nonce: true\npath: [file, also-file]\nconcurrency: 2\ngit-timeout: 1m\n", s.url))
	s.run("agent", "--config", config)
	s.wantValue("also-file", "git")
	s.wantValue("variable", absent)

	s.plumbline.Env = append(s.plumbline.Env, "PLUMBLINE_CONFIG="+config, "PLUMBLINE_PATH=variable,also-variable")
	s.run("agent")
	s.wantValue("also-variable", "git")
	s.wantValue("file", absent)

	s.run("agent", "--path", "flag")
	s.wantValue("flag", "git")
	s.wantValue("variable", absent)
	s.must(contains(s.run("status"), "shop-flag")) // One file serves every command.
}

func badSettings(s *site) {
	for content, says := range map[string]string{
		"brunch: main":     `"brunch" is not the name of a flag`,
		"revision: 1.10":   "config.yaml:1: revision must be text; put its value in quotes",
		"path: [1.10]":     "path must be text",
		"branch: [a, b]":   "branch must be one value",
		"poll-interval: 5": "missing unit",
	} {
		s.fail(says, s.agentArgs("--once", "--config", s.configFile(content))...)
	}
	s.fail("--repo needs --name", "agent", "--once", "--repo", s.url)
	s.fail("--path needs --repo", "agent", "--once", "--path", "a")
	s.plumbline.Env = append(s.plumbline.Env, "PLUMBLINE_PAUSED=maybe")
	s.fail("PLUMBLINE_PAUSED: ", s.agentArgs("--once")...)
}

func correctionBacksOff(s *site) {
	s.commit(files{"fleet.yaml": "correctDrift: {enabled: true}\n", "all.yaml": configMap("a", "git") + configMap("b", "git")})
	s.start()
	s.awaitRepo("Ready")
	// The pause doubles with each round, so it soon lasts long enough to be seen.
	harness.Eventually(s, func() error {
		s.patch(s.configMap("a"), "rival-operator", `{"data":{"value":"rival"}}`)
		return contains(s.run("status"), "correction of ConfigMap "+s.ns+"/a is backing off: rival-operator keeps changing it back")
	})
	s.edit("b", "hand")
	s.awaitValue("b", "git")
	s.awaitValue("a", "git")
	s.awaitBundle("shop", api.Ready)
}
