// Package stage gives each story about git or access its own corner of a shared cluster.
package stage

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// Files maps paths to their content.
type Files = map[string]string

// Stage is a repository named shop, and three namespaces. Its methods fail the test on error.
// In files and manifests $NS, $HOME and $WORKSPACE stand for the namespaces, and $URL for the repository.
type Stage struct {
	*testing.T
	Cluster   *harness.Cluster
	Person    *kube.Client
	Plumbline harness.Plumbline
	// NS is for what is deployed, Home is the agent's, and Workspace holds the GitRepo. It is Home until Join.
	NS, Home, Workspace string
	Git                 *gittest.Repo
	// URL is what the agent is given, and Head the last commit.
	URL, Head string
}

var stages atomic.Int32

// New creates the namespaces and a repository without commits.
func New(t *testing.T, cluster *harness.Cluster) *Stage {
	t.Helper()
	ns := fmt.Sprint("stage-", stages.Add(1))
	s := &Stage{T: t, Cluster: cluster, Plumbline: cluster.Plumbline(t), NS: ns, Home: ns + "-home", Workspace: ns + "-home", Git: gittest.NewRepo(t)}
	s.URL, s.Plumbline.Env = s.Git.URL(), []string{"PLUMBLINE_NAMESPACE=" + s.Home}
	var err error
	s.Person, err = kube.NewClient(cluster.Config(controlplane.Person))
	s.Must(errors.Join(err, s.Person.EnsureNamespace(t.Context(), s.NS), s.Person.EnsureNamespace(t.Context(), s.Home)))
	return s
}

// StartCluster starts a control plane without controllers, and installs the agent's definitions.
func StartCluster(t *testing.T) *harness.Cluster {
	t.Helper()
	cluster := harness.StartCluster(t, controlplane.Options{})
	if result := cluster.Plumbline(t).Run(t, "agent", "--once"); result.ExitCode != 0 {
		t.Fatal(result.Stderr)
	}
	return cluster
}

// Together tells the stories at once, each on a new stage. They mostly wait, so t.Parallel would allow too few.
func Together(t *testing.T, cluster *harness.Cluster, stories map[string]func(*Stage)) {
	var running sync.WaitGroup
	for name, tell := range stories {
		running.Go(func() { t.Run(name, func(t *testing.T) { tell(New(t, cluster)) }) })
	}
	running.Wait()
}

// Must fails the test on an error.
func (s *Stage) Must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// Expand replaces the variables in text.
func (s *Stage) Expand(text string) string {
	return strings.NewReplacer("$NS", s.NS, "$HOME", s.Home, "$WORKSPACE", s.Workspace, "$URL", s.URL).Replace(text)
}

// Commit removes the paths, writes the files, and commits.
func (s *Stage) Commit(written Files, removed ...string) {
	s.Helper()
	s.Git.Remove(removed...)
	for name, content := range written {
		s.Git.Write(Files{name: s.Expand(content)})
	}
	s.Head = s.Git.Commit("Change the manifests", nil)
}

// Apply applies manifests as a person.
func (s *Stage) Apply(manifests ...string) {
	s.Helper()
	s.Cluster.Apply(s, s.Expand(strings.Join(manifests, "\n---\n")), "--server-side", "--force-conflicts", "--validate=false")
}

// Kubectl splits its command line at spaces, and returns the output.
func (s *Stage) Kubectl(line string) string {
	s.Helper()
	return s.Cluster.MustKubectl(s, strings.Fields(s.Expand(line))...)
}

// StartAgent runs an agent that polls ten times a second.
func (s *Stage) StartAgent(flags ...string) *harness.Daemon {
	s.Helper()
	return s.Plumbline.StartDaemon(s, append([]string{"agent", "--poll-interval=100ms"}, flags...)...)
}

// Join gives the stage a workspace with one cluster on the hub, and returns the flag that makes an agent that cluster's.
func (s *Stage) Join(hub *harness.Hub) string {
	s.Helper()
	s.Workspace = s.NS + "-workspace"
	s.Must(s.Person.EnsureNamespace(s.Context(), s.Workspace))
	return "--config=" + hub.Invite(s, "edge", "-n", s.Workspace)
}

// GitRepo returns the manifest of the GitRepo shop, with any further fields of its spec.
func (s *Stage) GitRepo(fields ...string) string {
	if s.Workspace != s.Home {
		fields = append(fields, "targets: [{clusterSelector: {}}]")
	}
	return "{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: shop, namespace: $WORKSPACE}, spec: {" + strings.Join(append(fields, `repo: "$URL"`), ", ") + "}}"
}

// Get returns nil for an object that does not exist.
func (s *Stage) Get(ref object.Ref) *object.Object {
	s.Helper()
	ref.Namespace, ref.Name = s.Expand(ref.Namespace), s.Expand(ref.Name)
	obj, err := s.Person.Find(s.Context(), ref)
	s.Must(err)
	return obj
}

// ConfigMapRef names a ConfigMap.
func ConfigMapRef(namespace, name string) object.Ref {
	return object.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: name}
}

// ConfigMap returns the manifest of a ConfigMap with one value.
func ConfigMap(namespace, name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: %s}\ndata: {value: %q}\n", name, namespace, value)
}

// Edit changes a ConfigMap's value by hand.
func (s *Stage) Edit(namespace, name, value string) {
	s.Helper()
	obj := s.Get(ConfigMapRef(namespace, name))
	obj.Object["data"] = map[string]any{"value": value}
	obj.SetResourceVersion("")
	_, err := s.Person.Write(s.Context(), object.Write{Verb: object.Update, Object: obj})
	s.Must(err)
}

// Absent is the value of a ConfigMap that does not exist.
const Absent = "(absent)"

// Value returns a ConfigMap's value, or Absent.
func (s *Stage) Value(namespace, name string) string {
	s.Helper()
	if obj := s.Get(ConfigMapRef(namespace, name)); obj != nil {
		return object.Text(obj.Object, "data", "value")
	}
	return Absent
}

// AwaitValue waits until a ConfigMap has the value.
func (s *Stage) AwaitValue(namespace, name, want string) {
	s.Helper()
	harness.Eventually(s, func() error { return Same(s.Value(namespace, name), want) })
}

// Await waits until an object passes the check.
func Await[T any](s *Stage, ref object.Ref, check func(*T) error) {
	s.Helper()
	harness.Eventually(s, func() error {
		obj := s.Get(ref)
		if obj == nil {
			return fmt.Errorf("there is no %s", ref)
		}
		typed, err := kube.Decode[T](obj)
		if err == nil {
			err = check(typed)
		}
		if err != nil {
			return fmt.Errorf("%s: %w: %v", ref, err, obj.Object["status"])
		}
		return nil
	})
}

// AwaitBundle waits until the agent gives a bundle the state, and a message with all the parts.
func (s *Stage) AwaitBundle(name string, state api.State, says ...string) {
	s.Helper()
	Await(s, status.Ref("BundleDeployment", s.Home, name), func(d *api.BundleDeployment) error {
		return errors.Join(Same(d.Status.State, state), Contains(d.Status.Message, says...))
	})
}

// AwaitReady waits until the GitRepo is Ready, with its present spec and the last commit.
func (s *Stage) AwaitReady() {
	s.Helper()
	Await(s, status.Ref("GitRepo", s.Workspace, "shop"), func(r *api.GitRepo) error {
		return errors.Join(Same(r.Status.Commit, s.Head), Same(r.Status.ObservedGeneration, r.Generation), Same(r.Status.Display.State, "Ready"), Same(r.Status.Error, ""))
	})
}

// AwaitError waits until a GitRepo's error has all the parts.
func (s *Stage) AwaitError(repo string, says ...string) {
	s.Helper()
	Await(s, status.Ref("GitRepo", s.Workspace, repo), func(r *api.GitRepo) error {
		return errors.Join(Same(r.Status.Error != "", true), Contains(r.Status.Error, says...))
	})
}

// AwaitGone waits until an object does not exist.
func (s *Stage) AwaitGone(ref object.Ref) {
	s.Helper()
	harness.Eventually(s, func() error {
		if obj := s.Get(ref); obj != nil {
			return fmt.Errorf("%s is still there: %v", ref, obj.Object["status"])
		}
		return nil
	})
}

// Same returns an error unless the values are equal.
func Same[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

// Contains returns an error unless text has all the parts.
func Contains(text string, parts ...string) error {
	if i := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(text, part) }); i >= 0 {
		return fmt.Errorf("%q is not in %q", parts[i], text)
	}
	return nil
}
