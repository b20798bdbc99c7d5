// Package hub tests a hub with three more clusters.
package hub

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/pretendnode"
)

const (
	workspace   = "fleet-default"
	brokenImage = "web:broken"
	// briefImage works at first, and then keeps crashing.
	briefImage = "web:brief"
)

// TestFleet's first stories share the fleet. The later ones disturb it, and so take turns.
func TestFleet(t *testing.T) {
	f := startFleet(t)
	t.Run("together", func(t *testing.T) {
		stories := map[string]func(*testing.T){
			"each-cluster-gets-its-values":    f.ownValues,
			"hand-edit-reaches-the-hub":       f.handEdit,
			"bad-commit-stops-at-the-canary":  f.canary,
			"brief-health-proves-nothing":     f.briefHealth,
			"unlisted-cluster-stalls":         f.unlistedCluster,
			"commit-writes-only-its-bundle":   f.oneBundle,
			"commands":                        f.commands,
			"webhook-triggers-a-fetch":        f.webhook,
			"history-outlives-the-repo":       f.remembered,
			"removals-uninstall":              f.removals,
			"removal-is-paced-and-undone":     f.pacedRemoval,
			"kept-claim-outlives-its-bundle":  f.keptClaim,
			"rollback-leaves-a-moved-object":  f.cededObject,
			"rename-waits-for-its-holder":     f.slowRename,
			"unfound-bundle-is-kept":          f.unfoundBundle,
			"missing-group-holds":             f.missingGroup,
			"slip-in-a-selector-is-refused":   f.selectorSlips,
			"namesake-changes-no-label":       f.namesake,
			"moved-object-keeps-its-uid":      f.movedObject,
			"rolled-back-move-keeps-its-uid":  f.rolledBackMove,
			"relabelled-cluster-still-prunes": f.relabelledCluster,
			"kept-claims-hide-no-wait":        f.crowdedWait,
			"delete-hook-waits-too":           f.removalWithHook,
			"maintenance-window":              f.window,
			"cache-lags-behind":               f.laggingHub,
			"hub-says-when-pruning-is-safe":   f.scopesOfPruning,
			"dependent-waits-for-its-commit":  f.dependent,
			"refused-report-leaves-no-ready":  f.refusedReport,
			"credentials-are-shared-if-asked": f.sharing,
			"signatures-are-required":         f.signatures,
			"air-gapped-cluster":              f.airGapped,
			"delivery-needs-a-listener":       f.noListener,
			"agent-is-confined":               f.confinement,
			"token-works-once-and-expires":    f.tokens,
			"removed-cluster-loses-access":    f.renewalAndRemoval,
		}
		stories = harness.Choose(t, stories, "each-cluster-gets-its-values", "hand-edit-reaches-the-hub", "bad-commit-stops-at-the-canary", "agent-is-confined")
		harness.Together(t, 8, stories, func(t *testing.T, _ string, story func(*testing.T)) { story(t) })
	})
	if testing.Short() {
		return
	}
	t.Run("commit-costs-few-writes", f.fewWrites)
	t.Run("second-hub-takes-a-shard", f.shards)
	t.Run("deposed-leaders-write-nothing", f.deposedLeaders)
	t.Run("downstream-resources", f.downstreamResources)
	t.Run("silent-cluster", f.silence)
	t.Run("hub-killed-in-mid-rollout", f.hubKilled)
	t.Run("rollback-restores-the-chart", f.pinnedChart)
	t.Run("hub-api-server-down", f.serverDown)
	t.Run("restored-or-emptied-hub", f.restore)
}

type fleet struct {
	// owner is the test that the daemons belong to.
	owner           *testing.T
	hub             *harness.Hub
	objects         client.Client
	dev, test, prod *site
	sites           []*site
}

// site is a cluster that has joined. Its name is also its label env.
type site struct {
	*harness.Member
	name    string
	objects client.Client
	node    *pretendnode.Node
}

func startFleet(t *testing.T) *fleet {
	t.Helper()
	log.SetLogger(logr.Discard())
	planes, failures := make([]*controlplane.ControlPlane, 4), make([]error, 4)
	var starting sync.WaitGroup
	for i := range planes {
		starting.Go(func() {
			planes[i], failures[i] = controlplane.Start(t.Context(), controlplane.Options{
				Controllers: []string{"namespace", "serviceaccount", "deployment", "replicaset"},
			})
			if failures[i] == nil {
				t.Cleanup(planes[i].Stop)
			}
		})
	}
	harness.Binary(t)
	starting.Wait()
	must(t, errors.Join(failures...))

	center := &harness.Cluster{ControlPlane: planes[0]}
	f := &fleet{owner: t, hub: center.StartHub(t), objects: clientOf(t, center)}
	center.MustKubectl(t, "create", "namespace", workspace)
	center.Apply(t, "{apiVersion: plumbline.dev/v1alpha1, kind: ClusterGroup, metadata: {name: default}, spec: {selector: {}}}", "-n", workspace)
	for i, name := range []string{"dev", "test", "prod"} {
		cluster := &harness.Cluster{ControlPlane: planes[i+1]}
		node, err := pretendnode.Start(t.Context(), cluster.Config(controlplane.Person))
		must(t, err)
		t.Cleanup(node.Stop)
		node.FailImage(brokenImage)
		member := cluster.StartMember(t, f.hub.Invite(t, name, "-n", workspace, "--label", "env="+name), "--hub-heartbeat", "5s", "--listen", "127.0.0.1:0")
		f.sites = append(f.sites, &site{Member: member, name: name, objects: clientOf(t, cluster), node: node})
	}
	f.dev, f.test, f.prod = f.sites[0], f.sites[1], f.sites[2]
	for _, s := range f.sites {
		await(t, f.objects, workspace, s.name, online)
	}
	return f
}

func clientOf(t *testing.T, cluster *harness.Cluster) client.Client {
	t.Helper()
	kinds := runtime.NewScheme()
	must(t, errors.Join(scheme.AddToScheme(kinds), api.AddToScheme(kinds)))
	config := cluster.Config(controlplane.Person)
	config.QPS = -1
	c, err := client.New(config, client.Options{Scheme: kinds})
	must(t, err)
	return c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type object[T any] interface {
	*T
	client.Object
}

func get[T any, P object[T]](t *testing.T, c client.Client, namespace, name string) P {
	t.Helper()
	found := P(new(T))
	must(t, c.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, found))
	return found
}

// await returns an object once it is accepted.
func await[T any, P object[T]](t *testing.T, c client.Client, namespace, name string, accept func(P) bool) (found P) {
	t.Helper()
	harness.Eventually(t, func() error {
		found = new(T)
		err := c.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, found)
		if found.SetManagedFields(nil); err == nil && !accept(found) {
			err = fmt.Errorf("%s is still %+v", name, *found)
		}
		return err
	})
	return found
}

func awaitGone[T any, P object[T]](t *testing.T, c client.Client, namespace, name string) {
	t.Helper()
	harness.Eventually(t, func() error {
		found := P(new(T))
		if err := c.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, found); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("%s is not gone: %+v", name, *found), err)
		}
		return nil
	})
}

func online(c *api.Cluster) bool {
	return meta.IsStatusConditionTrue(c.Status.Conditions, api.ConditionOnline)
}

func (f *fleet) kubectl(t *testing.T, args ...string) string {
	t.Helper()
	if args[0] == "delete" { // It waits for finalizers, by default for a week.
		args = append(args, "--timeout="+harness.Patience.String())
	}
	return f.hub.Cluster.MustKubectl(t, append([]string{"-n", workspace}, args...)...)
}

// run runs a command against the hub, and returns all that it printed.
func (f *fleet) run(t *testing.T, exitCode int, args ...string) string {
	t.Helper()
	result := f.hub.Run(t, append(args, "-n", workspace)...)
	if result.ExitCode != exitCode {
		t.Fatalf("plumbline %v: want exit status %d, got %+v", args, exitCode, result)
	}
	return result.Stdout + result.Stderr
}

func (f *fleet) namespaceOf(t *testing.T, s *site) string {
	t.Helper()
	return get[api.Cluster](t, f.objects, workspace, s.name).Status.Namespace
}

// app is a GitRepo whose objects go to the namespace of its name.
type app struct {
	*fleet
	*harness.Repo
	name string
}

// deploy gives every cluster a new repository, and waits until all is ready. spec adds fields to the GitRepo.
func (f *fleet) deploy(t *testing.T, name string, files map[string]string, spec ...string) *app {
	t.Helper()
	a := &app{fleet: f, Repo: harness.NewRepo(f.owner), name: name}
	a.Commit(t, files)
	f.hub.Cluster.Apply(t, gitRepo(name, a.URL(), spec...), "-n", workspace)
	a.awaitReady(t)
	return a
}

func gitRepo(name, url string, spec ...string) string {
	return fmt.Sprintf("{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: %s}, spec: {%s}}",
		name, strings.Join(slices.Concat([]string{"repo: '" + url + "'", "targetNamespace: " + name}, spec), ", "))
}

func readyAt(commit string) func(*api.GitRepo) bool {
	return func(r *api.GitRepo) bool {
		s := r.Status
		return s.ObservedGeneration == r.Generation && s.Commit == commit && s.Error == "" && s.Summary.Ready > 0 && s.Summary.Ready == s.Summary.DesiredReady
	}
}

func (a *app) awaitReady(t *testing.T) *api.GitRepo {
	t.Helper()
	return await(t, a.objects, workspace, a.name, readyAt(a.Head))
}

// awaitPhase waits until the rollout of the newest commit to a bundle is in a phase.
func (a *app) awaitPhase(t *testing.T, folder string, phase api.RolloutPhase) *api.Bundle {
	t.Helper()
	return await(t, a.objects, workspace, a.name+"-"+folder, func(b *api.Bundle) bool {
		return b.Status.Commit == a.Head && b.Status.Rollout.Phase == phase
	})
}

func (a *app) deployment(t *testing.T, s *site, folder string) *api.BundleDeployment {
	t.Helper()
	return get[api.BundleDeployment](t, a.objects, a.namespaceOf(t, s), a.name+"-"+folder)
}

// granted lists the clusters that have been granted the newest commit of a bundle.
func (a *app) granted(t *testing.T, folder string) string {
	t.Helper()
	var names []string
	for _, s := range a.sites {
		if a.deployment(t, s, folder).Spec.Grant.Commit == a.Head {
			names = append(names, s.name)
		}
	}
	return strings.Join(names, " ")
}

func (a *app) value(t *testing.T, s *site, name string) string {
	t.Helper()
	return get[corev1.ConfigMap](t, s.objects, a.name, name).Data["value"]
}

func (a *app) awaitValue(t *testing.T, s *site, name, value string) *corev1.ConfigMap {
	t.Helper()
	return await(t, s.objects, a.name, name, func(c *corev1.ConfigMap) bool { return c.Data["value"] == value })
}

func (a *app) edit(t *testing.T, s *site, name, key, value string) {
	t.Helper()
	s.Cluster.MustKubectl(t, "-n", a.name, "patch", "configmap", name, "-p", fmt.Sprintf(`{"data":{%q:%q}}`, key, value))
}

func (a *app) images(t *testing.T) string {
	t.Helper()
	var images []string
	for _, s := range a.sites {
		images = append(images, get[appsv1.Deployment](t, s.objects, a.name, "web").Spec.Template.Spec.Containers[0].Image)
	}
	return strings.Join(images, " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is missing from: %s", word, text)
		}
	}
}

// folders returns a bundle for each name, which holds a ConfigMap of that name with the value 1.
func folders(names ...string) map[string]string {
	files := map[string]string{}
	for _, name := range names {
		files[name+"/fleet.yaml"], files[name+"/map.yaml"] = "{}\n", configMap(name, "1")
	}
	return files
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q, banner: git}}\n", name, value)
}

func web(image string) string {
	return `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "` + image + `"}]}
`
}
