package crash

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// mishap is something that happens to the record of bundle a.
type mishap struct {
	name string
	// part is set if it strikes the second Secret of a split record.
	part bool
	// key is overwritten with garbage. Without one, the Secret is deleted.
	key  string
	says string
}

var mishaps = []mishap{
	{name: "deleted", says: "the record was deleted"},
	{name: "damaged", key: "record", says: "the record is damaged"},
	{name: "without its format", key: "format", says: "the record is damaged"},
	{name: "with a deleted part", part: true, says: "is missing"},
	{name: "with a damaged part", part: true, key: "record", says: "the record is damaged"},
}

func (w *world) recordStories(t *testing.T) {
	stories := map[string]func(*site){
		"newer while stopped": newerWhileStopped, "newer while running": newerWhileRunning,
		"lost with its bundle": lostWithBundle, "lost by a chart": lostByChart, "lost with the release": lostWithRelease,
	}
	if harness.Thorough() {
		stories["unlabelled"], stories["lost while git is away"] = unlabelled, lostWithoutGit
	}
	for _, m := range mishaps {
		if harness.Thorough() || m.name == "damaged" {
			stories[m.name+" while stopped"] = m.whileStopped
		}
		if harness.Thorough() || m.name == "deleted" {
			stories[m.name+" while running"] = m.whileRunning
		}
	}
	var running sync.WaitGroup
	for name, story := range stories {
		running.Go(func() { w.play(t, name, func(t *testing.T) { story(w.newAgent(t).newSite(name)) }) })
	}
	running.Wait()
	t.Logf("%d stories of a spoiled record", len(stories))
}

// tree holds the named ConfigMaps, and enough more for the record to have the part that is struck.
func (m mishap) tree(names ...string) files {
	manifests := ""
	for _, name := range names {
		manifests += configMap(name, "")
	}
	if m.part {
		manifests += noise("one", 1) + noise("two", 2)
	}
	return plain("a", manifests)
}

func (m mishap) strike(s *site) {
	secret := s.head()
	if m.part {
		secret = s.records()[1]
	}
	if m.key == "" {
		s.must(s.person.DeleteNamed(s.Context(), object.RefOf(secret)))
	} else {
		s.overwrite(secret, m.key, "garbage")
	}
}

// What left git before the new record began stays, and is named. What leaves later is pruned.
func (m mishap) whileStopped(s *site) {
	s.deploy(m.tree("stay", "old", "older"))
	start, secrets := s.state(), len(s.records())
	m.strike(s)
	s.deploy(m.tree("stay", "added"))
	s.wantUIDs(start)
	s.must(s.checkStatus(api.Ready, m.says, "Name:old}", "Name:older}"))
	if got := len(s.records()); got != secrets {
		s.Errorf("the record has %d Secrets, and had %d", got, secrets)
	}

	allowed := s.get(s.configMap("older"))
	annotations := allowed.GetAnnotations()
	annotations["plumbline.dev/prune"] = "true"
	allowed.SetAnnotations(annotations)
	s.update(allowed)
	s.deploy(plain("a", configMap("added", "")))
	s.must(s.checkConfigMaps("added", "old"))
	if warnings := s.status().Warnings; len(warnings) > 0 || len(s.records()) != 1 {
		s.Errorf("after the next change there are %d Secrets, and the warnings %v", len(s.records()), warnings)
	}
}

// A running agent writes the record again at once, so that the next one to start loses nothing.
func (m mishap) whileRunning(s *site) {
	s.commit(m.tree("stay", "old"))
	daemon := s.start()
	s.awaitStatus(api.Ready)
	harness.Eventually(s, func() error { // The event comes after the record.
		if len(s.list("v1", "Event", s.namespace, "")) == 0 {
			return fmt.Errorf("%s has no event", s.name)
		}
		return nil
	})
	m.strike(s)
	s.awaitStatus(api.Ready, m.says, "written again")
	daemon.Stop(s)
	s.deploy(mishap{}.tree("stay"))
	s.must(s.checkConfigMaps("stay"))
	if got := len(s.records()); got != 1 {
		s.Errorf("the record has %d Secrets", got)
	}
}

func newerWhileStopped(s *site) {
	s.deploy(mishap{}.tree("stay", "old"))
	s.overwrite(s.head(), "format", "999")
	version := s.head().GetResourceVersion()
	for _, tree := range []files{mishap{}.tree("stay", "added"), plain("b", configMap("stay", ""))} {
		s.commit(tree)
		s.fail("upgrade the agent")
		s.must(s.checkStatus(api.ErrApplied, "upgrade the agent"))
		s.must(s.checkConfigMaps("old", "stay"))
	}
	if s.head().GetResourceVersion() != version {
		s.Errorf("the newer record was written to")
	}
}

func newerWhileRunning(s *site) {
	s.deploy(mishap{}.tree("stay", "old"))
	s.commit(mishap{}.tree("stay", "old"))
	s.start()
	s.awaitRepo()
	s.overwrite(s.head(), "format", "999")
	s.awaitStatus(api.ErrApplied, "upgrade the agent")
	s.commit(mishap{}.tree("stay"))
	s.awaitRepo()
	s.must(s.checkConfigMaps("old", "stay"))

	s.overwrite(s.head(), "format", "1")
	harness.Eventually(s, func() error { return s.checkConfigMaps("stay") })
	s.awaitStatus(api.Ready)
}

func lostWithBundle(s *site) {
	rest := plain("b", configMap("stay", ""))
	s.deploy(join(rest, mishap{}.tree("old")))
	mishap{}.strike(s)
	s.deploy(rest)
	s.must(s.checkConfigMaps("old", "stay"))
	if got := s.state().present["the status of the repository"]; !strings.Contains(got, "old") || !strings.Contains(got, "record was lost") {
		s.Errorf("the repository does not name what stays: %s", got)
	}
}

func lostByChart(s *site) {
	s.deploy(chart("a", 1, ""))
	start := s.state()
	mishap{}.strike(s)
	s.once()
	s.must(s.checkStatus(api.Ready, "the record was deleted"))
	s.wantUndisturbed(start)
}

// With the release gone too, nothing but the Secret itself knows the password.
func lostWithRelease(s *site) {
	s.deploy(chart("a", 1, ""))
	start := s.state()
	mishap{}.strike(s)
	s.must(s.person.DeleteNamed(s.Context(), object.SecretRef(s.app(), firstRevision)))
	s.fail("helm.takeOwnership")
	s.must(s.checkStatus(api.ErrApplied, "the record was deleted", "Secret "+s.app()+"/web", "helm.takeOwnership"))
	if result := s.plumbline.Run(s, "diff", s.git.Dir, "--name", s.name); !strings.Contains(result.Stdout+result.Stderr, "helm.takeOwnership") {
		s.Errorf("diff does not foresee the refusal: %+v", result)
	}
	s.wantUndisturbed(start)

	tree := chart("a", 1, "")
	tree["a/fleet.yaml"] = strings.Replace(tree["a/fleet.yaml"], "helm: {", "helm: {takeOwnership: true, ", 1)
	s.deploy(tree)
	s.wantUIDs(start)
}

func lostWithoutGit(s *site) {
	s.deploy(mishap{}.tree("stay", "old"))
	mishap{}.strike(s)
	s.commit(mishap{}.tree("stay"))
	s.must(os.Rename(s.git.Dir, s.git.Dir+".away"))
	s.fail("cannot use the repository")
	s.must(s.checkStatus(api.WaitApplied, "the record was deleted"))
	s.must(os.Rename(s.git.Dir+".away", s.git.Dir))
	s.once()
	s.must(s.checkStatus(api.Ready, "the record was deleted", "Name:old}"))
	s.must(s.checkConfigMaps("old", "stay"))
}

func unlabelled(s *site) {
	s.deploy(mishap{}.tree("stay", "old"))
	head := s.head()
	head.SetLabels(nil)
	s.update(head)
	s.commit(mishap{}.tree("stay"))
	s.start()
	harness.Eventually(s, func() error { return s.checkConfigMaps("stay") })
}

func (s *site) agentArgs(flags ...string) []string {
	return append([]string{"agent", "--repo", s.git.URL(), "--name", s.name}, flags...)
}

// try makes one pass with an empty cache.
func (s *site) try() harness.Result {
	s.Helper()
	s.plumbline.CacheDir = s.TempDir()
	return s.plumbline.Run(s, s.agentArgs("--once")...)
}

func (s *site) once() {
	s.Helper()
	if result := s.try(); result.ExitCode != 0 {
		s.Fatalf("the agent exits with %d:\n%s", result.ExitCode, result.Stderr)
	}
}

func (s *site) deploy(tree files) {
	s.Helper()
	s.commit(tree)
	s.once()
}

func (s *site) update(obj *object.Object) {
	s.Helper()
	_, err := s.resource(obj).Update(s.Context(), obj, metav1.UpdateOptions{FieldManager: "kubectl-edit"})
	s.must(err)
}

func (s *site) start() *harness.Daemon {
	return s.plumbline.StartDaemon(s, s.agentArgs("--poll-interval", "250ms")...)
}

func (s *site) fail(says string) {
	s.Helper()
	if result := s.try(); result.ExitCode != 1 || !strings.Contains(result.Stderr, says) {
		s.Fatalf("want exit 1 and %q, got exit %d:\n%s", says, result.ExitCode, result.Stderr)
	}
}

func (s *site) head() *object.Object { return s.get(object.SecretRef(s.namespace, s.headName("a"))) }

// records returns the Secrets of bundle a's record. The head comes before the parts.
func (s *site) records() (secrets []*object.Object) {
	for _, secret := range s.list("v1", "Secret", s.namespace, "") {
		if strings.HasPrefix(secret.GetName(), s.headName("a")) {
			secrets = append(secrets, &secret)
		}
	}
	return secrets
}

func (s *site) overwrite(secret *object.Object, key, value string) {
	s.Helper()
	secret.Object["data"].(map[string]any)[key] = base64.StdEncoding.EncodeToString([]byte(value))
	s.update(secret)
}

func (s *site) configMap(name string) object.Ref {
	return object.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.app(), Name: name}
}

func (s *site) checkConfigMaps(want ...string) error {
	var got []string
	for _, obj := range s.list("v1", "ConfigMap", s.app(), "") {
		got = append(got, obj.GetName())
	}
	if !slices.Equal(got, want) {
		return fmt.Errorf("the ConfigMaps are %v, want %v", got, want)
	}
	return nil
}

func (s *site) wantUIDs(start state) {
	s.Helper()
	now := s.state()
	for key, uid := range start.uids {
		if now.uids[key] != uid {
			s.Errorf("%s was deleted or recreated", key)
		}
	}
}

func (s *site) wantUndisturbed(start state) {
	s.Helper()
	s.wantUIDs(start)
	if now := s.state(); !slices.Equal(now.passwords, start.passwords) || fmt.Sprint(now.hooks) != fmt.Sprint(start.hooks) {
		s.Errorf("the passwords and hooks were %v %v, and are %v %v", start.passwords, start.hooks, now.passwords, now.hooks)
	}
}

func (s *site) status() api.BundleDeploymentStatus {
	obj, err := s.person.Get(s.Context(), status.Ref(status.DeploymentKind, s.namespace, s.name+"-a"))
	if s.must(err); obj == nil {
		return api.BundleDeploymentStatus{}
	}
	d, err := kube.Decode[api.BundleDeployment](obj)
	s.must(err)
	return d.Status
}

func (s *site) checkStatus(state api.State, says ...string) error {
	got := s.status()
	text := fmt.Sprintf("%s %v %+v", got.Message, got.Warnings, got.RetainedStatus)
	if got.State != state || slices.ContainsFunc(says, func(part string) bool { return !strings.Contains(text, part) }) {
		return fmt.Errorf("the bundle is %s: %s; want %s and %q", got.State, text, state, says)
	}
	return nil
}

func (s *site) awaitStatus(state api.State, says ...string) {
	s.Helper()
	harness.Eventually(s, func() error { return s.checkStatus(state, says...) })
}

// awaitRepo waits until the last commit has been handled.
func (s *site) awaitRepo() {
	s.Helper()
	harness.Eventually(s, func() error {
		repo := s.get(status.Ref("GitRepo", s.namespace, s.name))
		if got := object.Text(repo.Object, "status", "commit"); got != s.commits[len(s.commits)-1] {
			return fmt.Errorf("the repository is still at %s", got)
		}
		return nil
	})
}
