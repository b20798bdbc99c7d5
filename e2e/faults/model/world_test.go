package model

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// The field managers of those who are not the agent.
const (
	person     = "kubectl-edit"
	controller = "some-operator"
)

const agentLabel = "plumbline.dev/repo"

var (
	gitRepos    = schema.GroupVersionResource{Group: "plumbline.dev", Version: "v1alpha1", Resource: "gitrepos"}
	deployments = gitRepos.GroupVersion().WithResource("bundledeployments")
)

// world is one git repository, its agent and its namespace. The agent's own namespace is another.
type world struct {
	t         *testing.T
	name      string
	cluster   *harness.Cluster
	client    dynamic.Interface
	plumbline harness.Plumbline
	daemon    *harness.Daemon
	repo      *repo
	now       *oracle
	// invitation is the agent's config file, if it is under the hub. nudged is the last commit that woke every bundle.
	invitation, nudged string
	// edits are those of the last step, whose statuses a slow watch may show only now.
	edits []edit
	// known is each object as it was last checked, or written by hand.
	known map[string]version

	// The rest is what the watches have shown.
	changed  chan struct{}
	mu       sync.Mutex
	live     map[string]*unstructured.Unstructured
	verdicts map[string]verdict
	messages map[string]string
	// handled is each GitRepo's commit, and reported the commit of each grant that has its verdict.
	handled, reported map[string]string
	// passing holds every verdict since the last check, however briefly it stood.
	passing map[string][]verdict
}

type version struct {
	birth           int
	uid             types.UID
	resourceVersion string
}

func newWorld(t *testing.T, cluster *harness.Cluster, client dynamic.Interface, name string) *world {
	w := &world{
		t: t, name: name, cluster: cluster, client: client, plumbline: cluster.Plumbline(t), repo: newRepo(t), known: map[string]version{},
		now: &oracle{
			Git: map[string]*folder{}, Live: map[string]*object{}, Held: map[string]*holding{}, Seen: map[string]*bundle{}, Corrections: map[string]int{},
		},
		changed: make(chan struct{}, 1), live: map[string]*unstructured.Unstructured{},
		verdicts: map[string]verdict{}, messages: map[string]string{}, passing: map[string][]verdict{},
		handled: map[string]string{}, reported: map[string]string{},
	}
	for _, k := range kinds {
		w.watch(k.gvr(), name, func(object *unstructured.Unstructured, gone bool) {
			if w.live[object.GetName()] = object; gone || object.GetLabels()["owner"] == "helm" {
				delete(w.live, object.GetName())
			}
		})
	}
	return w
}

// watchStatus follows the GitRepos and the BundleDeployments, each in their namespace.
func (w *world) watchStatus(ofRepos, ofDeployments string) {
	w.watch(gitRepos, ofRepos, func(object *unstructured.Unstructured, _ bool) {
		w.handled[object.GetName()] = text(object.Object, "status", "commit")
	})
	w.watch(deployments, ofDeployments, w.noteVerdict)
}

// join puts the world under the hub, as the only cluster of a namespace with two GitRepos.
func (w *world) join(hub *harness.Hub) {
	workspace, granted := w.workspace(), ""
	hub.Cluster.MustKubectl(w.t, "create", "namespace", workspace)
	w.invitation, w.now.Hub = hub.Invite(w.t, w.name, "--namespace", workspace), true
	harness.Eventually(w.t, func() error {
		if granted = hub.Cluster.MustKubectl(w.t, "get", "--namespace", workspace, "clusters.plumbline.dev", w.name, "--output=jsonpath={.status.namespace}"); granted == "" {
			return errors.New("the cluster has no namespace on the hub")
		}
		return nil
	})
	w.watchStatus(workspace, granted)
}

func (w *world) workspace() string { return w.name + "-fleet" }

func (w *world) createGitRepos() {
	// With two spellings of the URL they share no poll, so either may see a commit first.
	for i, dir := range []string{w.repo.dir, filepath.Dir(w.repo.dir)} {
		w.cluster.Apply(w.t, fmt.Sprintf(`{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: %s-%s, namespace: %s},
  spec: {repo: %q, paths: [%[2]s], targets: [{clusterSelector: {}}]}}`, w.name, gitRepoNames[i], w.workspace(), "file://"+dir))
	}
}

func (w *world) home() string { return w.name + "-agent" }

func text(object any, path ...string) string {
	value, _, _ := unstructured.NestedString(object.(map[string]any), path...)
	return value
}

// watch calls see for each event in a namespace that is empty so far.
func (w *world) watch(gvr schema.GroupVersionResource, namespace string, see func(object *unstructured.Unstructured, gone bool)) {
	resource := w.client.Resource(gvr).Namespace(namespace)
	list, err := resource.List(w.t.Context(), metav1.ListOptions{})
	must(w.t, err)
	stream, err := watchtools.NewRetryWatcherWithContext(w.t.Context(), list.GetResourceVersion(), &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return resource.Watch(ctx, options)
		},
	})
	must(w.t, err)
	go func() {
		for event := range stream.ResultChan() {
			if object, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Error {
				w.mu.Lock()
				see(object, event.Type == watch.Deleted)
				w.mu.Unlock()
			}
			select {
			case w.changed <- struct{}{}:
			default:
			}
		}
	}()
}

func (w *world) noteVerdict(object *unstructured.Unstructured, gone bool) {
	bundle := text(object.Object, "spec", "bundle")
	bundle = bundle[strings.LastIndex(bundle, "-")+1:]
	delete(w.reported, bundle)
	if observed, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration"); observed == object.GetGeneration() {
		w.reported[bundle] = text(object.Object, "spec", "grant", "commit")
	}
	if gone {
		delete(w.verdicts, bundle)
		delete(w.messages, bundle)
		return
	}
	v := verdict{State: text(object.Object, "status", "state"), Drift: map[string]string{}}
	modified, _, _ := unstructured.NestedSlice(object.Object, "status", "modifiedStatus")
	for _, m := range modified {
		v.Drift[nameOf(m)] = "modified"
		for _, flag := range []string{"missing", "delete"} {
			if m.(map[string]any)[flag] == true {
				v.Drift[nameOf(m)] = flag
			}
		}
	}
	w.verdicts[bundle], w.messages[bundle] = v, text(object.Object, "status", "message")
	w.passing[bundle] = append(w.passing[bundle], v)
}

func (w *world) start() {
	if w.now.Hub {
		if w.daemon == nil {
			w.createGitRepos()
		}
		w.daemon = w.plumbline.StartDaemon(w.t, "agent", "--config", w.invitation, "--namespace", w.home())
		return
	}
	w.daemon = w.plumbline.StartDaemon(w.t, "agent", "--repo", "file://"+w.repo.dir, "--name", w.name, "--namespace", w.home(),
		"--poll-interval", "100ms", "--listen", "127.0.0.1:0")
}

// play carries out a step, and returns how the outcome differs from the oracle's.
func (w *world) play(s step) error {
	switch {
	case w.daemon == nil:
	case s.down == terminated:
		w.daemon.Stop(w.t)
	case s.down == killed:
		w.daemon.Kill()
	}
	for _, e := range s.edits {
		w.edit(e)
	}
	if s.commit {
		w.repo.commit(w.name, s.after)
	}
	if s.crashAfter > 0 {
		time.Sleep(s.crashAfter)
		w.daemon.Kill()
	}
	if s.down != 0 || s.crashAfter > 0 {
		w.start()
	}
	before := w.now
	w.now = s.after
	if err := w.await(); err != nil {
		return err
	}
	// What matched may be a status from before the step. A nudge makes the agent judge every
	// bundle and say when it has. It comes second, so that it cannot wake an agent that missed the step.
	// A hub's GitRepo names a commit before the agent has heard of it.
	if s.crashAfter > 0 || s.commit && w.now.Hub || !s.commit && (s.down != 0 || len(w.now.written) > 0 || reflect.DeepEqual(before.verdicts(), w.now.verdicts())) {
		w.repo.nudges++
		w.repo.commit(w.name, w.now)
		w.nudged = w.repo.head.String()
		if err := w.await(); err != nil {
			return fmt.Errorf("after a nudge: %w", err)
		}
	}
	w.remember()
	return w.checkPassing(before, s)
}

func (w *world) resource(name string) dynamic.ResourceInterface {
	return w.client.Resource(kindOf(name).gvr()).Namespace(w.name)
}

func (w *world) edit(e edit) {
	ctx, resource := w.t.Context(), w.resource(e.name)
	var object *unstructured.Unstructured
	var err error
	if e.remove {
		must(w.t, resource.Delete(ctx, e.name, metav1.DeleteOptions{}))
	}
	switch {
	case e.create != nil:
		if object = manifest(e.name, e.create); e.labelled {
			must(w.t, unstructured.SetNestedField(object.Object, w.name, "metadata", "labels", agentLabel))
		}
		object, err = resource.Create(ctx, object, metav1.CreateOptions{FieldManager: "kubectl-create"})
	case e.remove:
		return
	default:
		object, err = resource.Get(ctx, e.name, metav1.GetOptions{})
		must(w.t, err)
		if e.unlabel {
			unstructured.RemoveNestedField(object.Object, "metadata", "labels", agentLabel)
		} else {
			e.field.set(object.Object, e.value, e.reversed)
		}
		object, err = resource.Update(ctx, object, metav1.UpdateOptions{FieldManager: e.manager})
	}
	must(w.t, err)
	birth := w.known[e.name].birth
	if e.create != nil {
		birth = e.birth
	}
	w.known[e.name] = version{birth, object.GetUID(), object.GetResourceVersion()}
}

// await waits until the watches show what the oracle expects.
func (w *world) await() error {
	verdicts, timeout := w.now.verdicts(), time.After(harness.Patience)
	for {
		err := w.compare(verdicts)
		if err == nil {
			return nil
		}
		select {
		case <-w.changed:
		case <-timeout:
			return err
		}
	}
}

func (w *world) compare(verdicts map[string]verdict) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	head := w.repo.head.String()
	if commits := slices.Compact(slices.Sorted(maps.Values(w.handled))); !slices.Equal(commits, []string{head}) {
		return fmt.Errorf("the handled commits are %v, and not %s; the agent says %v", w.handled, head, w.messages)
	}
	for bundle := range verdicts {
		if w.now.Hub && w.nudged == head && w.reported[bundle] != head {
			return fmt.Errorf("bundle %s has no verdict about %s; the agent says %v", bundle, head, w.messages)
		}
	}
	var failures []error
	if !reflect.DeepEqual(w.verdicts, verdicts) {
		failures = append(failures, fmt.Errorf("the verdicts are %v\n\twant %v\n\tthe agent says %q", w.verdicts, verdicts, w.messages))
	}
	if have, want := sorted(w.live), sorted(w.now.Live); !slices.Equal(have, want) {
		return errors.Join(append(failures, fmt.Errorf("the objects are %v\n\twant %v", have, want))...)
	}
	for name, object := range w.live {
		if err := w.compareObject(object, w.now.Live[name]); err != nil {
			failures = append(failures, fmt.Errorf("%s %w", name, err))
		}
	}
	return errors.Join(failures...)
}

func (w *world) compareObject(object *unstructured.Unstructured, want *object) error {
	known := w.known[object.GetName()]
	order, _ := resourceversion.CompareResourceVersion(object.GetResourceVersion(), known.resourceVersion)
	switch have := contentOf(object); {
	case order < 0:
		return errors.New("has yet to show its last edit")
	case (known.uid == object.GetUID()) != (known.birth == want.Birth):
		return fmt.Errorf("has UID %s and had %q; want a new one: %t", object.GetUID(), known.uid, known.birth != want.Birth)
	case !maps.Equal(have, want.Content):
		return fmt.Errorf("is %v\n\twant %v", have, want.Content)
	case w.now.written[object.GetName()] && !inGitOrder(object, w.now.Held[object.GetName()]):
		return errors.New("has git's list entries out of order")
	case (object.GetLabels()[agentLabel] != "") != want.Labelled:
		return fmt.Errorf("has the labels %v; want the agent's: %t", object.GetLabels(), want.Labelled)
	case order > 0 && !w.now.written[object.GetName()]:
		return fmt.Errorf("was written without a reason: %s", encode(object.GetManagedFields()))
	}
	return nil
}

// inGitOrder reports whether the entries that git sets are sorted by name, as in git. Others may stand anywhere.
func inGitOrder(object *unstructured.Unstructured, held *holding) bool {
	var list []any
	fromGit := map[string]bool{}
	for _, f := range kindOf(object.GetName()).fields {
		if f.entry != "" && held != nil && held.Applied[f.name] != "" {
			list, _ = f.at(object.Object).([]any)
			fromGit[f.entry] = true
		}
	}
	var names []string
	for _, entry := range list {
		if fromGit[nameOf(entry)] {
			names = append(names, nameOf(entry))
		}
	}
	return slices.IsSorted(names)
}

// remember notes the versions that the agent wrote. A watch may not show a write that changed no field yet.
func (w *world) remember() {
	for name := range w.now.written {
		object, err := w.resource(name).Get(w.t.Context(), name, metav1.GetOptions{})
		must(w.t, err)
		w.known[name] = version{w.now.Live[name].Birth, object.GetUID(), object.GetResourceVersion()}
	}
}

// checkPassing refuses false alarms on the way: an error, or drift of an object that had none before
// the step, has none after it, and was not edited in it. Drift that a commit uncovers is real until
// it is corrected, and shows while that correction backs off.
func (w *world) checkPassing(before *oracle, s step) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer clear(w.passing)
	old, now, edits := before.verdicts(), w.now.verdicts(), slices.Concat(w.edits, s.edits)
	w.edits = s.edits
	// Grants arrive one by one, so for a moment both ends of a move may define the object.
	mayClash := w.now.Hub && slices.ContainsFunc(w.now.changes(before), func(change string) bool { return change != deleted })
	for bundle, passing := range w.passing {
		for _, v := range passing {
			if v.State == "ErrApplied" && old[bundle].State != v.State && now[bundle].State != v.State && !mayClash {
				return fmt.Errorf("bundle %s was ErrApplied for a while", bundle)
			}
			for name, drift := range v.Drift {
				edited := slices.ContainsFunc(edits, func(e edit) bool { return e.name == name })
				if old[bundle].Drift[name] != drift && now[bundle].Drift[name] != drift && !edited && w.now.corrected[name] != drift {
					return fmt.Errorf("bundle %s called %s %s for a while", bundle, name, drift)
				}
			}
		}
	}
	return nil
}
