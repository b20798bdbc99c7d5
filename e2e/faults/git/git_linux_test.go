// Package git shows that nothing that goes wrong with git or its cache makes the agent delete
// anything, stop enforcing, or need a restart.
package git

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/faults/stage"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// ballastBytes is more than the agent logs, which a limit on the size of its files would cut short too.
const ballastBytes = 400_000

// lane is one agent that meets faults one after the other, without a restart.
type lane struct {
	*stage.Stage
	agent   *harness.Daemon
	caches  []string
	http    *gittest.HTTPServer
	traffic *gittest.Traffic
	// credentials is the file that the agent reads them from.
	credentials      string
	wrongCredentials []byte
	// version is the value that git has for the ConfigMap of that name.
	version  string
	versions int
}

func TestGit(t *testing.T) {
	cluster := stage.StartCluster(t)
	var played atomic.Int32
	stories := map[string]func(*stage.Stage){"a restart without git or a cache": restartWithoutGit, "git hangs at the start": hangsAtTheStart}
	for _, over := range []string{"http", "ssh", "file", "hub"} {
		chosen := slices.DeleteFunc(slices.Clone(faults), func(f fault) bool {
			return f.sample != over && (!harness.Thorough() || !slices.Contains(strings.Fields(f.over), over))
		})
		if len(chosen) == 0 {
			continue
		}
		stories[over] = func(s *stage.Stage) {
			l, parent := startLane(s, over, len(chosen)), s.T
			for i, f := range chosen {
				if !parent.Run(f.name, func(t *testing.T) { s.T = t; l.meet(i, f); played.Add(1) }) {
					break
				}
			}
			s.T = parent
		}
	}
	stage.Together(t, cluster, stories)
	t.Logf("played %d cases of %d faults", played.Load(), len(faults))
}

func startLane(s *stage.Stage, over string, faults int) *lane {
	l := &lane{Stage: s, caches: []string{s.Plumbline.CacheDir}, credentials: filepath.Join(s.TempDir(), "credentials")}
	s.Git.Write(stage.Files{
		"fixed/fleet.yaml": "correctDrift: {enabled: true}\n", "fixed/a.yaml": s.Expand(corrected(faults)),
		"watched/fleet.yaml": "{}\n", "watched/a.yaml": s.Expand(stage.ConfigMap("$NS", "watched", "git")),
		"moving/fleet.yaml": s.Expand("defaultNamespace: $NS\n"), "moving/b.yaml": s.Expand(stage.ConfigMap("$NS", "bystander", "git")),
	})
	l.advance()
	// A busy machine may let a sound poll time out too. The next one makes up for it.
	flags := []string{"--git-timeout=2s"}
	switch over {
	case "http":
		l.http = gittest.NewHTTPServer(s, gittest.HTTPOptions{Username: "robot", Password: "right"})
		s.URL, l.traffic, l.wrongCredentials = l.http.URL(s.Git), &l.http.Traffic, []byte("wrong")
		l.replace(l.credentials, []byte("right"))
		flags = append(flags, "--git-username=robot", "--git-password-file="+l.credentials)
	case "ssh":
		server := gittest.NewSSHServer(s)
		s.URL, l.traffic, l.wrongCredentials = server.URL(s.Git), &server.Traffic, gittest.NewSSHServer(s).ClientKey
		l.replace(l.credentials, server.ClientKey)
		l.replace(l.credentials+".hosts", server.KnownHosts)
		flags = append(flags, "--ssh-key-file="+l.credentials, "--known-hosts-file="+l.credentials+".hosts")
	case "hub":
		l.http = gittest.NewHTTPServer(s, gittest.HTTPOptions{})
		s.URL, l.traffic = l.http.URL(s.Git), &l.http.Traffic
		hub := s.Cluster.StartHub(s, flags...)
		l.caches, flags = append(l.caches, hub.CacheDir), append(flags, s.Join(hub))
		s.Apply(s.GitRepo("branch: main", "paths: [fixed, watched, moving]"))
	}
	if over != "hub" {
		flags = append(flags, "--repo="+s.URL, "--name=shop", "--branch=main", "--path=fixed", "--path=watched", "--path=moving")
	}
	l.agent = s.StartAgent(flags...)
	s.AwaitReady()
	return l
}

// meet plays one fault.
func (l *lane) meet(i int, f fault) {
	deployed := l.version
	if end := f.begin(l); end != nil {
		l.awaitComplaint(f.says)
		enforces(l.Stage, i)
		l.Must(stage.Same(l.Value("$NS", "version"), deployed))
		end()
	} else {
		enforces(l.Stage, i)
	}
	l.AwaitReady()
	l.AwaitValue("$NS", "version", l.version)
	l.Must(stage.Same(l.Value("$NS", "bystander"), "git"))
	deletedNothing(l.Stage)
}

// awaitComplaint waits for the repository's error. A hub reads no manifests, so there it may be the agent's, about one bundle.
func (l *lane) awaitComplaint(says string) {
	l.Helper()
	stage.Await(l.Stage, status.Ref("GitRepo", l.Workspace, "shop"), func(r *api.GitRepo) error {
		if l.Workspace != l.Home {
			return stage.Contains(r.Status.Error+r.Status.Display.Message, says)
		}
		return stage.Contains(r.Status.Error, says)
	})
}

// corrected returns a ConfigMap for each call of enforces. The agent would back off from correcting the same one again and again.
func corrected(n int) (manifests string) {
	for i := range n {
		manifests += "---\n" + stage.ConfigMap("$NS", fmt.Sprint("fixed-", i), "git")
	}
	return manifests
}

func enforces(s *stage.Stage, call int) {
	s.Helper()
	fixed := fmt.Sprint("fixed-", call)
	s.Edit("$NS", fixed, "hand")
	s.Edit("$NS", "watched", "hand")
	s.AwaitValue("$NS", fixed, "git")
	s.AwaitBundle("shop-watched", api.Modified)
	s.Edit("$NS", "watched", "git")
	s.AwaitBundle("shop-watched", api.Ready)
}

// deletedNothing reads the API server's audit log.
func deletedNothing(s *stage.Stage) {
	s.Helper()
	requests, err := s.Cluster.Requests()
	s.Must(err)
	for _, r := range requests {
		if strings.HasPrefix(r.Verb, "delete") && (r.Namespace == s.NS || r.Namespace == s.Home) {
			s.Fatalf("the agent sent %s", r)
		}
	}
}

// advance commits a new version, with enough that does not compress for a fault in mid-transfer.
func (l *lane) advance() {
	ballast := make([]byte, ballastBytes)
	_, _ = rand.Read(ballast)
	l.Git.Write(stage.Files{"ballast": string(ballast)})
	l.advanceLightly()
}

func (l *lane) advanceLightly() {
	l.versions++
	l.version = strconv.Itoa(l.versions)
	l.Commit(stage.Files{"moving/a.yaml": stage.ConfigMap("$NS", "version", l.version)})
}

// replace never shows the agent half a file.
func (l *lane) replace(file string, content []byte) {
	l.Must(os.WriteFile(file+".new", content, 0o600))
	l.Must(os.Rename(file+".new", file))
}

// restartWithoutGit also shows that what was held back or broken stays so.
func restartWithoutGit(s *stage.Stage) {
	configMap := func(name, value string) string { return stage.ConfigMap("$NS", name, value) }
	s.Commit(stage.Files{
		"fixed/fleet.yaml": "correctDrift: {enabled: true}\n", "fixed/a.yaml": corrected(2),
		"watched/fleet.yaml": "{}\n", "watched/a.yaml": configMap("watched", "git"), "watched/old.yaml": configMap("old", "git"),
		"held/fleet.yaml": "{}\n", "held/a.yaml": configMap("held", "1"),
	})
	flags := []string{"--repo=" + s.URL, "--name=shop"}
	agent := s.StartAgent(flags...)
	s.AwaitReady()
	// The broken bundle keeps old from being pruned.
	s.Commit(stage.Files{"broken/fleet.yaml": "{}\n", "broken/a.yaml": "kind: [", "held/fleet.yaml": "paused: true\n", "held/a.yaml": configMap("held", "2")}, "watched/old.yaml")
	stage.Await(s, status.Ref("GitRepo", s.Home, "shop"), func(r *api.GitRepo) error { return stage.Same(r.Status.Commit, s.Head) })

	s.Must(os.Rename(s.Git.Dir, s.Git.Dir+".away"))
	enforced := func(call int) {
		s.Helper()
		s.AwaitError("shop", "repository not found")
		enforces(s, call)
		s.AwaitBundle("shop-broken", api.ErrApplied, "broken/a.yaml")
		s.AwaitBundle("shop-held", api.OutOfSync)
		deletedNothing(s)
	}
	enforced(0)
	agent.Stop(s)
	s.Plumbline.CacheDir = s.TempDir()
	once := s.Plumbline.Run(s, append([]string{"agent", "--once"}, flags...)...)
	s.Must(stage.Contains(fmt.Sprint("exit ", once.ExitCode, once.Stderr), "exit 1", "cannot use the repository"))
	s.StartAgent(flags...)
	enforced(1)

	s.Must(os.Rename(s.Git.Dir+".away", s.Git.Dir))
	s.Commit(nil, "broken")
	s.AwaitValue("$NS", "old", stage.Absent)
}

func hangsAtTheStart(s *stage.Stage) {
	server := gittest.NewHTTPServer(s, gittest.HTTPOptions{})
	s.Commit(stage.Files{"a.yaml": stage.ConfigMap("$NS", "a", "git")})
	flags := []string{"--repo=" + server.URL(s.Git), "--name=shop", "--correct-drift", "--git-timeout=1h"}
	s.Must(stage.Same(s.Plumbline.Run(s, append([]string{"agent", "--once"}, flags...)...).ExitCode, 0))
	s.Edit("$NS", "a", "hand")
	server.HangAfter(0)
	s.StartAgent(flags...)
	s.AwaitValue("$NS", "a", "git")
}
