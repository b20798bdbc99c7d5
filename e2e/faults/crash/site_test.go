package crash

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/dynamic"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// TestFaults shares one control plane, which has no controllers: the tests finish Jobs themselves.
func TestFaults(t *testing.T) {
	cluster := harness.StartCluster(t, controlplane.Options{})
	person, err := kube.NewClient(cluster.Config(controlplane.Person))
	if err != nil {
		t.Fatal(err)
	}
	if result := cluster.Plumbline(t).Run(t, "agent", "--once"); result.ExitCode != 0 { // It installs the definitions.
		t.Fatal(result.Stderr)
	}
	w := &world{cluster: cluster, person: person, dynamic: dynamic.NewForConfigOrDie(person.Config()), places: make(chan struct{}, 4)}
	var both sync.WaitGroup
	both.Go(func() { t.Run("record", w.recordStories) })
	t.Run("crash", w.crashes)
	both.Wait()
}

type world struct {
	cluster *harness.Cluster
	person  *kube.Client
	dynamic dynamic.Interface
	names   atomic.Int32
	// installed is what the helm program makes of the chart.
	installed helmInstall
	// places lets more cases run at once than t.Parallel would, because they often wait.
	places chan struct{}
}

// play runs a subtest once there is a place for it.
func (w *world) play(t *testing.T, name string, story func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		w.places <- struct{}{}
		defer func() { <-w.places }()
		story(t)
	})
}

// site is one repository, whose bundles deploy to $NS-app. $NS stands for its name.
type site struct {
	*agent
	name string
	// label starts each failure.
	label   string
	witness *witness
	git     *gittest.Repo
	tree    files
	commits []string
	// kinds holds those that any commit has named, which saves listing the others.
	kinds map[string]bool
}

type files = map[string]string

var (
	siteName  = regexp.MustCompile(`site-\d{5}`)
	kindField = regexp.MustCompile(`kind: (\w+)`)
)

// newSite must not be called while the agent runs.
func (a *agent) newSite(label string) *site {
	s := &site{agent: a, name: fmt.Sprintf("site-%05d", a.names.Add(1)), label: label, git: gittest.NewRepo(a), kinds: map[string]bool{}}
	s.witness = newWitness(s)
	a.sites.Store(s.name, s)
	for _, folder := range folders {
		a.sites.Store(s.headName(folder), s)
	}
	return s
}

func (s *site) Errorf(format string, args ...any) {
	s.Helper()
	s.T.Errorf("%s (%s): %s", s.label, s.name, fmt.Sprintf(format, args...))
}

func (s *site) app() string { return s.name + "-app" }

func (s *site) expand(text string) string { return strings.ReplaceAll(text, "$NS", s.name) }

// commit makes the repository hold exactly these files.
func (s *site) commit(tree files) {
	s.Helper()
	for name := range s.tree {
		s.git.Remove(name)
	}
	for name, content := range tree {
		s.git.Write(files{name: s.expand(content)})
		for _, match := range kindField.FindAllStringSubmatch(content, -1) {
			s.kinds[match[1]] = true
		}
	}
	s.tree, s.commits = tree, append(s.commits, s.git.Commit("Change the manifests", nil))
}

func (s *site) get(ref object.Ref) *object.Object {
	s.Helper()
	obj, err := s.person.Get(s.Context(), ref)
	s.must(err)
	return obj
}

func (s *site) list(apiVersion, kind, namespace, selector string) []object.Object {
	s.Helper()
	objects, err := s.person.List(s.Context(), object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace}, selector)
	s.must(err)
	return objects
}

func (s *site) resource(obj *object.Object) dynamic.ResourceInterface {
	resource, err := s.person.Resource(s.Context(), obj.GroupVersionKind())
	s.must(err)
	return s.dynamic.Resource(resource.GVR).Namespace(obj.GetNamespace())
}
