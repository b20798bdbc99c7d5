package agent

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
	"github.com/plumbline-gitops/plumbline/internal/testenv/pretendnode"
)

// site is one story's corner of a cluster: a repository named shop, and one namespace for both the
// agent and what it deploys. $NS stands for that namespace in files and in kubectl's arguments.
type site struct {
	*testing.T
	cluster   *harness.Cluster
	node      *pretendnode.Node
	person    *kube.Client
	plumbline harness.Plumbline
	ns        string
	git       *gittest.Repo
	// url is what the agent is given, and head the last commit.
	url, head string
}

type files = map[string]string

var sites atomic.Int32

func newSite(t *testing.T, cluster *harness.Cluster) *site {
	s := &site{T: t, cluster: cluster, plumbline: cluster.Plumbline(t), ns: fmt.Sprint("site-", sites.Add(1)), git: gittest.NewRepo(t)}
	s.url, s.plumbline.Env = s.git.URL(), []string{"PLUMBLINE_NAMESPACE=" + s.ns}
	var err error
	s.person, err = kube.NewClient(cluster.Config(controlplane.Person))
	s.must(err)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *site) expand(text string) string { return strings.ReplaceAll(text, "$NS", s.ns) }

// commit writes the files, removes the paths, and commits.
func (s *site) commit(written files, removed ...string) {
	s.Helper()
	s.git.Remove(removed...)
	for name, content := range written {
		s.git.Write(files{name: s.expand(content)})
	}
	s.head = s.git.Commit("Change the manifests", nil)
}

// serveGit makes the agent fetch over HTTP, so that its polls can be counted.
func (s *site) serveGit(options gittest.HTTPOptions) *gittest.HTTPServer {
	server := gittest.NewHTTPServer(s, options)
	s.url = server.URL(s.git)
	return server
}

// hideGit makes the repository unreachable until the returned function is called.
func (s *site) hideGit() (restore func()) {
	s.must(os.Rename(s.git.Dir, s.git.Dir+".away"))
	return func() { s.must(os.Rename(s.git.Dir+".away", s.git.Dir)) }
}

func (s *site) agentArgs(flags ...string) []string {
	return append([]string{"agent", "--repo", s.url, "--name", "shop"}, flags...)
}

// start runs a daemon for the repository, and startForGitRepos one for GitRepo objects.
func (s *site) start(flags ...string) *harness.Daemon {
	return s.plumbline.StartDaemon(s, append(s.agentArgs(flags...), "--poll-interval", "150ms")...)
}

func (s *site) startForGitRepos() *harness.Daemon {
	s.must(s.person.EnsureNamespace(s.Context(), s.ns))
	return s.plumbline.StartDaemon(s, "agent", "--poll-interval", "150ms")
}

// run runs a command that has to succeed, and returns its output.
func (s *site) run(args ...string) string {
	s.Helper()
	result := s.plumbline.Run(s, args...)
	if result.ExitCode != 0 {
		s.Fatalf("plumbline %v: exit %d\n%s", args, result.ExitCode, result.Stderr)
	}
	return result.Stdout
}

// fail runs a command that has to exit with 1, and to say why.
func (s *site) fail(says string, args ...string) {
	s.Helper()
	if result := s.plumbline.Run(s, args...); result.ExitCode != 1 || !strings.Contains(result.Stderr, says) {
		s.Fatalf("plumbline %v: want exit 1 and %q, got exit %d\n%s", args, says, result.ExitCode, result.Stderr)
	}
}

func (s *site) once(flags ...string) {
	s.Helper()
	s.run(append(s.agentArgs(flags...), "--once")...)
}

// kubectl splits its command line at spaces.
func (s *site) kubectl(line string) string {
	s.Helper()
	return s.cluster.MustKubectl(s, strings.Fields(s.expand("-n $NS "+line))...)
}

func (s *site) apply(manifests string) {
	s.Helper()
	s.cluster.Apply(s, s.expand(manifests))
}

// patch sends a merge patch as a field manager.
func (s *site) patch(ref object.Ref, manager, patch string) {
	s.Helper()
	resource, err := s.person.Resource(s.Context(), ref.GVK())
	s.must(err)
	_, err = dynamic.NewForConfigOrDie(s.person.Config()).Resource(resource.GVR).Namespace(ref.Namespace).
		Patch(s.Context(), ref.Name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager})
	s.must(err)
}

// edit changes the value of a ConfigMap by hand.
func (s *site) edit(name, value string) {
	s.Helper()
	s.patch(s.configMap(name), "kubectl-edit", fmt.Sprintf(`{"data":{"value":%q}}`, value))
}

func (s *site) configMap(name string) object.Ref {
	return object.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.ns, Name: name}
}

func (s *site) gitRepo(name string) object.Ref { return status.Ref("GitRepo", s.ns, name) }

func (s *site) bundle(name string) object.Ref { return status.Ref("BundleDeployment", s.ns, name) }

func (s *site) get(ref object.Ref) *object.Object {
	s.Helper()
	obj, err := s.person.Find(s.Context(), ref)
	s.must(err)
	return obj
}

// records returns the Secrets that hold records.
func (s *site) records() []object.Object {
	s.Helper()
	secrets, err := s.person.List(s.Context(), object.SecretRef(s.ns, ""), "plumbline.dev/record-of")
	s.must(err)
	return secrets
}

// absent is the value of a ConfigMap that does not exist.
const absent = "(absent)"

func (s *site) checkValue(name, want string) error {
	got := absent
	if obj := s.get(s.configMap(name)); obj != nil {
		got = object.Text(obj.Object, "data", "value")
	}
	if got != want {
		return fmt.Errorf("ConfigMap %s is %s, want %s", name, got, want)
	}
	return nil
}

func (s *site) wantValue(name, want string) {
	s.Helper()
	s.must(s.checkValue(name, want))
}

func (s *site) awaitValue(name, want string) {
	s.Helper()
	harness.Eventually(s, func() error { return s.checkValue(name, want) })
}

func (s *site) awaitGone(ref object.Ref) {
	s.Helper()
	harness.Eventually(s, func() error {
		if s.get(ref) != nil {
			return fmt.Errorf("%s is still there", ref)
		}
		return nil
	})
}

func await[T any](s *site, ref object.Ref, check func(*T) error) (typed *T) {
	s.Helper()
	harness.Eventually(s, func() (err error) {
		obj := s.get(ref)
		if obj == nil {
			return fmt.Errorf("there is no %s", ref)
		}
		if typed, err = kube.Decode[T](obj); err != nil {
			return err
		}
		if err := check(typed); err != nil {
			return fmt.Errorf("%s: %w: %v", ref, err, obj.Object["status"])
		}
		return nil
	})
	return typed
}

// awaitBundle waits for a state, and for a message with all the given parts.
func (s *site) awaitBundle(name string, state api.State, says ...string) api.BundleDeploymentStatus {
	s.Helper()
	return await(s, s.bundle(name), func(d *api.BundleDeployment) error {
		return errors.Join(same(d.Status.State, state), contains(d.Status.Message, says...))
	}).Status
}

// awaitRepo waits until the last commit and the current spec are handled, with this outcome.
func (s *site) awaitRepo(state string, says ...string) api.GitRepoStatus {
	s.Helper()
	return await(s, s.gitRepo("shop"), func(r *api.GitRepo) error {
		return errors.Join(same(r.Status.Commit, s.head), same(r.Status.ObservedGeneration, r.Generation),
			same(r.Status.Display.State, state), contains(r.Status.Display.Message, says...))
	}).Status
}

// awaitPolls is the tests' clock: it returns once the agent has looked at git n more times.
func (s *site) awaitPolls(server *gittest.HTTPServer, n int) {
	s.Helper()
	until := server.Counts().Listings + n
	harness.Eventually(s, func() error { return same(min(server.Counts().Listings, until), until) })
}

func (s *site) awaitLog(daemon *harness.Daemon, says string) {
	s.Helper()
	harness.Eventually(s, func() error { return contains(daemon.Log(), says) })
}

func same[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func contains(text string, parts ...string) error {
	if i := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(text, part) }); i >= 0 {
		return fmt.Errorf("%q is not in %q", parts[i], text)
	}
	return nil
}

func (s *site) wantHidden(secret string, texts ...string) {
	s.Helper()
	for _, text := range texts {
		if strings.Contains(text, secret) {
			s.Errorf("%q shows in:\n%s", secret, text)
		}
	}
}

func configMap(name, value string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: $NS}\ndata: {value: %q}\n", name, value)
}

func secret(name, data string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: Secret\nmetadata: {name: %s, namespace: $NS}\nstringData: {%s}\n", name, data)
}

// deployment runs an image that reads a ConfigMap.
func deployment(name, image, config string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, namespace: $NS}
spec:
  replicas: 1
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      containers: [{name: app, image: %q, envFrom: [{configMapRef: {name: %s}}]}]
`, name, image, config)
}

// gitRepo has the URL and any further fields of the spec, each followed by a comma.
func gitRepo(name, url, fields string) string {
	return fmt.Sprintf("---\napiVersion: plumbline.dev/v1alpha1\nkind: GitRepo\nmetadata: {name: %s, namespace: $NS}\nspec: {%s repo: %q}\n", name, fields, url)
}

// widgets defines a kind in a group of the site's own, and widget is an object of it.
const (
	widgets = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`
	widget = "---\napiVersion: $NS.example.com/v1\nkind: Widget\nmetadata: {name: one, namespace: $NS}\nspec: {size: 1}\n"
)

const noOptions = "{}\n"
