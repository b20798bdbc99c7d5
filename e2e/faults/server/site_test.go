package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// requestTimeout is short, so that a hang does not take a minute. On a busy machine other
// requests time out too, and no case minds that.
const requestTimeout = 3 * time.Second

var (
	configMaps  = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
	roles       = schema.GroupVersionResource{Group: "rbac.authorization.k8s.io", Version: "v1", Resource: "roles"}
)

// site is an agent behind a proxy, with a repository and a namespace of its own. That holds its
// records and status too.
type site struct {
	*testing.T
	name    string
	cluster *harness.Cluster
	client  dynamic.Interface
	proxy   *proxy.Proxy
	repo    *harness.Repo

	mu sync.Mutex
	// shown holds, for each bundle, the statuses that it has had.
	shown map[string][]api.BundleDeploymentStatus
}

func newSite(t *testing.T, cluster *harness.Cluster) *site {
	name := strings.NewReplacer("/", "-", "_", "-").Replace(strings.ToLower(strings.TrimPrefix(t.Name(), "TestServer/")))
	s := &site{
		T: t, name: name, cluster: cluster, proxy: proxy.Start(t, cluster.Config(controlplane.Agent)), repo: harness.NewRepo(t),
		shown: map[string][]api.BundleDeploymentStatus{},
	}
	var err error
	s.client, err = dynamic.NewForConfig(cluster.Config(controlplane.Person))
	s.must(err)
	return s
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// start commits the files and runs the agent until the test ends, which fails if it exits earlier.
func (s *site) start(files map[string]string) {
	s.repo.Commit(s, files)
	s.recordStatuses()
	agent := s.cluster.Agent(s, s.name, s.repo, "--namespace", s.name, "--request-timeout", requestTimeout.String())
	agent.Kubeconfig = s.proxy.Kubeconfig
	var daemon *harness.Daemon
	harness.Eventually(s, func() error {
		if daemon != nil && daemon.Exited() { // It gives up if its very first requests time out.
			daemon.Kill()
			daemon = nil
		}
		if daemon == nil {
			daemon = agent.Start(s)
		}
		return s.handled()
	})
}

// recordStatuses keeps every status from now on, also across a restart of the server.
func (s *site) recordStatuses() {
	ctx, stop := context.WithCancel(context.Background())
	resource := s.resource(api.GroupVersion.WithResource("bundledeployments"))
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			stream, err := resource.Watch(ctx, metav1.ListOptions{})
			if err != nil {
				continue
			}
			for event := range stream.ResultChan() {
				var d api.BundleDeployment
				if object, ok := event.Object.(*unstructured.Unstructured); ok &&
					runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &d) == nil && d.Status.State != "" {
					bundle := strings.TrimPrefix(d.Spec.Bundle, s.name+"-")
					s.mu.Lock()
					s.shown[bundle] = append(s.shown[bundle], d.Status)
					s.mu.Unlock()
				}
			}
		}
	})
	s.Cleanup(func() {
		stop()
		running.Wait()
	})
}

func (s *site) resource(gvr schema.GroupVersionResource) dynamic.ResourceInterface {
	return s.client.Resource(gvr).Namespace(s.name)
}

func (s *site) history(bundle string) []api.BundleDeploymentStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.shown[bundle])
}

// The verdicts that name no object.
const (
	inSync  = "in sync"
	unknown = "unknown"
)

// verdict is what a status claims: in sync, unknown, or a list such as "a missing, b modified".
// A list under an error is marked as partial.
func verdict(status api.BundleDeploymentStatus) string {
	var drift []string
	for _, m := range status.ModifiedStatus {
		switch {
		case m.Missing:
			drift = append(drift, m.Name+" missing")
		case m.Delete:
			drift = append(drift, m.Name+" extra")
		default:
			drift = append(drift, m.Name+" modified")
		}
	}
	failing := status.State == api.ErrApplied || status.State == api.WaitApplied
	switch {
	case len(drift) > 0 && failing:
		return strings.Join(append(drift, unknown), ", ")
	case len(drift) > 0:
		return strings.Join(drift, ", ")
	case meta.IsStatusConditionTrue(status.Conditions, api.ConditionInSync) && !failing:
		return inSync
	}
	return unknown
}

// says returns an error unless the bundle's newest verdict is one of these. Unknown allows a partial list.
func (s *site) says(bundle string, allowed ...string) error {
	history := s.history(bundle)
	if len(history) == 0 {
		return fmt.Errorf("bundle %s has no status", bundle)
	}
	last := history[len(history)-1]
	if v := verdict(last); !slices.Contains(allowed, v) && (!strings.HasSuffix(v, unknown) || !slices.Contains(allowed, unknown)) {
		return fmt.Errorf("bundle %s is %s (%s: %s), want one of %q", bundle, v, last.State, last.Message, allowed)
	}
	return nil
}

func (s *site) await(bundle string, allowed ...string) {
	s.Helper()
	harness.Eventually(s, func() error { return s.says(bundle, allowed...) })
}

// neverClaimed fails the test if a bundle has ever claimed drift other than this.
func (s *site) neverClaimed(bundle string, actual ...string) {
	s.Helper()
	for _, status := range s.history(bundle) {
		for claim := range strings.SplitSeq(verdict(status), ", ") {
			if claim != inSync && claim != unknown && !slices.Contains(actual, claim) {
				s.Errorf("bundle %s claimed %s: %s", bundle, claim, status.Message)
			}
		}
	}
}

func (s *site) repoStatus() (api.GitRepoStatus, error) {
	var repo api.GitRepo
	object, err := s.resource(api.GroupVersion.WithResource("gitrepos")).Get(s.Context(), s.name, metav1.GetOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &repo)
	}
	return repo.Status, err
}

// handled returns an error until the agent has dealt with the newest commit, well or not.
func (s *site) handled() error {
	status, err := s.repoStatus()
	if err == nil && status.Commit != s.repo.Head {
		err = fmt.Errorf("the repository's status is not about commit %s: %+v", s.repo.Head, status)
	}
	return err
}

func (s *site) patch(gvr schema.GroupVersionResource, name, manager, patch string, subresource ...string) {
	s.Helper()
	_, err := s.resource(gvr).Patch(s.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{FieldManager: manager}, subresource...)
	s.must(err)
}

// has returns an error unless a field of a live object has that value.
func (s *site) has(gvr schema.GroupVersionResource, name string, want any, path ...string) error {
	object, err := s.resource(gvr).Get(s.Context(), name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...); fmt.Sprint(value) != fmt.Sprint(want) {
		return fmt.Errorf("%s has %v at %v, want %v", name, value, path, want)
	}
	return nil
}

// configs returns the value and the UID of each ConfigMap.
func (s *site) configs() (values map[string]string, uids map[string]types.UID, err error) {
	list, err := s.resource(configMaps).List(s.Context(), metav1.ListOptions{})
	if err != nil {
		return nil, nil, err
	}
	values, uids = map[string]string{}, map[string]types.UID{}
	for _, item := range list.Items {
		values[item.GetName()], _, _ = unstructured.NestedString(item.Object, "data", "value")
		uids[item.GetName()] = item.GetUID()
	}
	return values, uids, nil
}

func (s *site) configsAre(want map[string]string) error {
	values, _, err := s.configs()
	if err == nil && !maps.Equal(values, want) {
		err = fmt.Errorf("the ConfigMaps are %v, want %v", values, want)
	}
	return err
}

// deletedOnly fails the test if the agent has ever asked to delete anything else.
func (s *site) deletedOnly(names ...string) {
	s.Helper()
	var wrong []error
	for _, r := range s.proxy.Requests() {
		if r.Verb == "delete" && !slices.Contains(names, r.Name) {
			wrong = append(wrong, fmt.Errorf("the agent sent %s", r))
		}
	}
	s.must(errors.Join(wrong...))
}

func (s *site) options(more string) string { return "defaultNamespace: " + s.name + "\n" + more }

const correctDrift = "correctDrift: {enabled: true}\n"

func config(name, value string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %s}}\n", name, value)
}

func deployment(name string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: "web:1", resources: {requests: {cpu: 0.5}}}]}
`, name)
}

// definition defines the kind Widget in a group.
func definition(group string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.%s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}
`, group)
}

func widget(group, name string, size int) string {
	return fmt.Sprintf("---\n{apiVersion: %s/v1, kind: Widget, metadata: {name: %s}, size: %d}\n", group, name, size)
}
