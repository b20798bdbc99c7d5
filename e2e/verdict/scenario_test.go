package verdict

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/anmitsu/go-shlex"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

var clusterScoped = []string{
	"Namespace", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "PersistentVolume",
	"PriorityClass", "StorageClass", "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration",
	"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
}

// scenario plays one case. Its namespace is also the name of its repository.
type scenario struct {
	t         *testing.T
	cluster   *harness.Cluster
	person    kubernetes.Interface
	namespace string
	repo      *harness.Repo
	agent     looker
	files     map[string]any // what was last committed at each path
	changed   map[string]any // what the next commit will hold
	uids      map[string]any // each object's UID at its last check
	earlier   int            // how many requests the audit log held at the last commit
}

func newScenario(t *testing.T, cluster *harness.Cluster, person kubernetes.Interface, namespace string, newLooker func(*harness.Agent) looker) *scenario {
	_, err := person.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	must(t, err)
	repo := harness.NewRepo(t)
	return &scenario{
		t: t, cluster: cluster, person: person, namespace: namespace, repo: repo, agent: newLooker(cluster.Agent(t, namespace, repo)),
		files: map[string]any{}, changed: map[string]any{}, uids: map[string]any{},
	}
}

func (s *scenario) play(steps []step) {
	for i, step := range steps {
		s.playStep(i+1, step)
		// Changes in a row are one commit. Otherwise chance would decide whether a daemon sees the first alone.
		if last := i+1 == len(steps) || steps[i+1].Change == ""; step.Change != "" && last {
			s.commit(s.changed)
			clear(s.changed)
		}
	}
}

func (s *scenario) playStep(number int, step step) {
	defer func() {
		if s.t.Failed() {
			s.t.Logf("that was step %d, in namespace %s", number, s.namespace)
		}
	}()
	switch {
	case step.Commit != nil:
		s.commit(step.Commit)
	case step.Change != "":
		s.change(step)
	case step.Kubectl != "":
		s.kubectl(step)
	case step.Rewatch != "":
		s.awaitWatch(step.Rewatch)
	case step.Expect != "":
		s.expect(step)
	case step.Live != "":
		harness.Eventually(s.t, func() error { return s.checkLive(step) })
	default:
		s.t.Fatal("the step has no action")
	}
}

// text turns a case's content into a file. Objects land in the case's namespace by default.
func (s *scenario) text(content any) string {
	if text, ok := content.(string); ok {
		return text
	}
	documents, ok := content.([]any)
	if !ok {
		documents = []any{content}
	}
	var texts []string
	for _, document := range documents {
		object, _ := document.(map[string]any)
		kind, _ := object["kind"].(string)
		if metadata, ok := object["metadata"].(map[string]any); ok && !slices.Contains(clusterScoped, kind) {
			if _, set := metadata["namespace"]; !set {
				metadata["namespace"] = s.namespace
			}
		}
		text, err := yaml.Marshal(document)
		must(s.t, err)
		texts = append(texts, string(text))
	}
	return strings.Join(texts, "---\n")
}

func (s *scenario) commit(contents map[string]any) {
	files := map[string]string{}
	for path, content := range contents {
		if content == nil {
			s.repo.Remove(s.t, path)
			continue
		}
		s.files[path] = content
		files[path] = s.text(content)
	}
	s.earlier = len(s.requests())
	s.repo.Commit(s.t, files)
}

func (s *scenario) change(step step) {
	edits := step.Set
	for _, pointer := range step.Remove {
		edits = append(edits, assignment{pointer, removal{}})
	}
	content := s.files[step.Change]
	for _, edit := range edits {
		var err error
		content, err = put(content, keys(edit.pointer), edit.value)
		must(s.t, err)
	}
	s.files[step.Change], s.changed[step.Change] = content, content
}

func (s *scenario) kubectl(step step) {
	args, err := shlex.Split(step.Kubectl, true)
	must(s.t, err)
	var stdin string
	if step.Stdin != nil {
		stdin = s.text(step.Stdin)
	}
	_, err = s.cluster.KubectlWithInput(s.t.Context(), stdin, append([]string{"-n", s.namespace}, args...)...)
	must(s.t, err)
}

func (s *scenario) requests() []controlplane.Request {
	requests, err := s.cluster.Requests()
	must(s.t, err)
	return requests
}

// awaitWatch waits until a daemon has opened a new watch of a resource since the last commit. The
// API server ends a custom kind's watches a second after its definition changes, and only then
// does the agent see the objects as the new definition has them.
func (s *scenario) awaitWatch(resource string) {
	if !s.agent.watches() {
		return
	}
	harness.Eventually(s.t, func() error {
		for _, request := range s.requests()[s.earlier:] {
			if request.Verb == "watch" && request.Resource == resource && strings.Contains(request.URI, s.namespace) {
				return nil
			}
		}
		return errors.New("the agent has opened no new watch of " + resource)
	})
}

func (s *scenario) expect(step step) {
	got := s.agent.look(s.t, step.accepts)
	must(s.t, step.accepts(got))
	for _, words := range step.Hides {
		if strings.Contains(got.message, words) {
			s.t.Fatalf("the message shows %q: %s", words, got.message)
		}
	}
	if step.Expect != inSync {
		return
	}
	harness.Eventually(s.t, s.controllerIsDone)
	s.agent.catchUp(s.t)
	s.checkQuiet()
}

// controllerIsDone returns an error until the Deployment controller has answered the last change.
func (s *scenario) controllerIsDone() error {
	deployments, err := s.person.AppsV1().Deployments(s.namespace).List(s.t.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, d := range deployments.Items {
		if d.Status.ObservedGeneration < d.Generation {
			return fmt.Errorf("the controller has not seen generation %d of Deployment %s", d.Generation, d.Name)
		}
	}
	return nil
}

func (step step) accepts(got verdict) error {
	if got.state != step.Expect {
		return fmt.Errorf("expected %s, got %s %s", step.Expect, got.state, got.message)
	}
	if step.Objects != nil && !slices.Equal(got.objects, sortedSet(step.Objects)) {
		return fmt.Errorf("expected %v modified, got %v", step.Objects, got.objects)
	}
	for _, words := range step.Says {
		if !strings.Contains(got.message, words) {
			return fmt.Errorf("the message lacks %q: %s", words, got.message)
		}
	}
	return nil
}

// checkQuiet checks that looking again finds nothing, writes nothing and sends
// no dry run. An agent that watches also reads nothing.
func (s *scenario) checkQuiet() {
	reads := s.idleReads()
	// A second after a definition changes, the server ends its kind's watches, and the agent reads it again.
	// That answers the change, so the quiet must begin after it.
	if slices.ContainsFunc(reads, func(r controlplane.Request) bool { return r.Resource == "customresourcedefinitions" }) {
		reads = s.idleReads()
	}
	if len(reads) > 0 {
		s.t.Fatalf("request while idle: %s", reads[0])
	}
}

// idleReads looks again, fails on any write or dry run, and returns the reads of an agent that watches.
func (s *scenario) idleReads() (reads []controlplane.Request) {
	var got verdict
	requests := s.cluster.RequestsDuring(s.t, func() { got = s.agent.idle(s.t) })
	if got.state != inSync {
		s.t.Fatalf("in sync at first, then %s %s", got.state, got.message)
	}
	for _, request := range requests {
		switch {
		case !s.concerns(request):
		case request.Mutating():
			s.t.Fatalf("request while idle: %s", request)
		case s.agent.watches() && request.Verb == "get":
			reads = append(reads, request)
		}
	}
	return reads
}

// concerns reports whether a request is for one of this case's objects.
func (s *scenario) concerns(request controlplane.Request) bool {
	if request.Namespace != "" {
		return request.Namespace == s.namespace
	}
	return strings.Contains(request.Name, s.namespace)
}

func (s *scenario) checkLive(step step) error {
	out, err := s.cluster.Kubectl(s.t.Context(), "-n", s.namespace, "get", step.Live, "-o", "json", "--ignore-not-found")
	if err != nil {
		return err
	}
	var live any
	if out != "" {
		must(s.t, json.Unmarshal([]byte(out), &live))
	}
	_, deleting := lookup(live, keys("/metadata/deletionTimestamp"))
	switch present := live != nil && !deleting; {
	case step.Gone && present:
		return errors.New(step.Live + " still exists")
	case step.Gone:
		return nil
	case !present:
		return errors.New(step.Live + " does not exist")
	}
	for _, want := range step.Has {
		value, found := lookup(live, keys(want.pointer))
		if !found {
			return fmt.Errorf("%s %s is absent, expected %#v", step.Live, want.pointer, want.value)
		}
		if !reflect.DeepEqual(value, s.asJSON(want.value)) {
			return fmt.Errorf("%s %s is %#v, expected %#v", step.Live, want.pointer, value, want.value)
		}
	}
	for _, pointer := range step.Lacks {
		if value, found := lookup(live, keys(pointer)); found {
			return fmt.Errorf("%s %s is still %#v", step.Live, pointer, value)
		}
	}
	uid, _ := lookup(live, keys("/metadata/uid"))
	if earlier, seen := s.uids[step.Live]; seen && earlier != uid && !step.Recreated {
		s.t.Fatalf("%s was deleted and created again", step.Live)
	}
	s.uids[step.Live] = uid
	return nil
}

// asJSON gives a value from YAML the types that it would have had in JSON.
func (s *scenario) asJSON(value any) (converted any) {
	text, err := json.Marshal(value)
	must(s.t, err)
	must(s.t, json.Unmarshal(text, &converted))
	return converted
}
