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

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

var clusterScoped = []string{
	"Namespace", "ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "PersistentVolume",
	"PriorityClass", "StorageClass", "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration",
}

// scenario plays one case. Its namespace is also the name of its repository.
type scenario struct {
	t         *testing.T
	cluster   *harness.Cluster
	namespace string
	repo      *harness.Repo
	agent     looker
	files     map[string]any // what was last committed at each path
	uids      map[string]any // each object's UID at its last check
	edited    bool           // kubectl has run since the last verdict
}

func newScenario(t *testing.T, cluster *harness.Cluster, namespace string, newLooker func(*harness.Agent) looker) *scenario {
	cluster.MustKubectl(t, "create", "namespace", namespace)
	repo := harness.NewRepo(t)
	return &scenario{
		t: t, cluster: cluster, namespace: namespace, repo: repo, agent: newLooker(cluster.Agent(t, namespace, repo)),
		files: map[string]any{}, uids: map[string]any{},
	}
}

func (s *scenario) play(steps []step) {
	for i, step := range steps {
		s.playStep(i+1, step)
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
		s.edited = true
	case step.Expect != "":
		s.expect(step)
		s.edited = false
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
	s.commit(map[string]any{step.Change: content})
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
	s.agent.look(s.t, anyVerdict) // absorbs what controllers did in answer to the last apply
	if s.checkQuiet() != nil {    // One late burst is forgiven, and the quiet after it must last.
		harness.Eventually(s.t, func() error { return errors.Join(s.checkQuiet(), s.checkQuiet()) })
		must(s.t, errors.Join(s.checkQuiet(), s.checkQuiet(), s.checkQuiet()))
	}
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
// no dry run. An agent that watches also reads nothing. Nothing tells when that has heard
// of a change which is no drift, so what may be a late answer to one is returned, not fatal.
func (s *scenario) checkQuiet() (late error) {
	var got verdict
	requests := s.cluster.RequestsDuring(s.t, func() { got = s.agent.look(s.t, anyVerdict) })
	if got.state != inSync {
		s.t.Fatalf("in sync at first, then %s %s", got.state, got.message)
	}
	for _, request := range requests {
		if s.concerns(request) && (request.Mutating() || s.agent.watches() && request.Verb == "get") {
			late = fmt.Errorf("request while idle: %s", request)
			if writes := request.Mutating() && !request.DryRun; !s.agent.watches() || writes && !s.edited {
				s.t.Fatal(late)
			}
		}
	}
	return late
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
