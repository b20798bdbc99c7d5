//go:build upgrade

package upgrade

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

const (
	// ownNamespace holds the records, the statuses and the credentials of agents and of the hub.
	ownNamespace = "plumbline-system"
	brokenImage  = "migrate:broken"
)

// shop is the repository that the release deploys. Each bundle is something that an upgrade could harm:
//
//	db     a chart with hooks and a generated password
//	mail   the same chart, with an upgrade that failed and that helm.atomic has undone
//	queue  the same chart, from a range in a chart repository
//	web    rules that protect other people's changes from the correction of drift
//	store  a claim that has left git and is kept
//	news   a ConfigMap that commits change, and one that they remove
//	promo  a bundle that a commit removes
type shop struct {
	*harness.Repo
	sites  []*site
	charts *charttest.Repository
	// reporter runs `status` where the verdicts are.
	reporter *harness.Plumbline
	// states holds the state in which each bundle should come to rest.
	states map[string]string
	// heldBack is a cluster and a bundle, with a space between, that a rollout has not reached.
	// Whether `status` calls that Ready or OutOfSync depends on the version.
	heldBack string
}

const inShop = "defaultNamespace: shop\n"

const webOptions = inShop + `correctDrift: {enabled: true}
diff:
  comparePatches:
    - {apiVersion: apps/v1, kind: Deployment, name: web, operations: [{op: remove, path: /spec/replicas}]}
    - {apiVersion: networking.k8s.io/v1, kind: Ingress, name: web, jsonPointers: ["/spec/rules/[host=added.example]"]}
`

// canaryFirst lists the partitions of a rollout. A standalone agent takes no notice of them.
const canaryFirst = "partitions: [{name: canary, clusterName: canary}, {name: prod, clusterName: prod}]"

const ingress = `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec: {rules: [{host: shop.example}]}
`

const claim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`

const password = `
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Chart.Name }}
data:
  password: {{ randAlphaNum 20 | b64enc }}
`

const hook = `
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Chart.Name }}-migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade,pre-delete"}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: {{ quote .Values.image }}}]
`

func chartOptions(image string) string {
	return fmt.Sprintf(inShop+"helm: {atomic: true, values: {image: %q}}\n", image)
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}\n", name, value)
}

func deployment(image string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: %q}]}
`, image)
}

// newShop makes the first commit.
func newShop(t *testing.T, reporter *harness.Plumbline, sites ...*site) *shop {
	files := map[string]string{
		"web/fleet.yaml":      webOptions,
		"web/deployment.yaml": deployment("web:1"),
		"web/ingress.yaml":    ingress,
		"store/fleet.yaml":    inShop + "rolloutStrategy: {" + canaryFirst + "}\n",
		"store/settings.yaml": configMap("store", "1"),
		"store/claim.yaml":    claim,
		"news/fleet.yaml":     inShop,
		"news/news.yaml":      configMap("news", "first"),
		"news/stale.yaml":     configMap("stale", "1"),
		"promo/fleet.yaml":    inShop,
		"promo/promo.yaml":    configMap("promo", "1"),
	}
	for _, chart := range []string{"db", "mail"} {
		files[chart+"/fleet.yaml"] = chartOptions("migrate:1")
		files[chart+"/Chart.yaml"] = "{apiVersion: v2, name: " + chart + ", version: 1.0.0}\n"
		files[chart+"/templates/password.yaml"] = password
		files[chart+"/templates/hook.yaml"] = hook
	}
	s := &shop{Repo: harness.NewRepo(t), sites: sites, reporter: reporter, states: map[string]string{
		"shop-db": "Ready", "shop-mail": "Ready", "shop-web": "Ready", "shop-news": "Ready", "shop-promo": "Ready", "shop-queue": "Ready",
		"shop-store": "NotReady", // Nothing binds the claim.
	}}
	s.charts = charttest.NewRepository(t, charttest.Options{})
	s.publishQueue(t, "1.0.0")
	files["queue/fleet.yaml"] = s.queueOptions("migrate:1")
	s.Commit(t, files)
	return s
}

func (s *shop) publishQueue(t *testing.T, version string) {
	t.Helper()
	s.charts.Publish(charttest.Package(t, "queue", version, map[string]string{
		"templates/password.yaml": password, "templates/hook.yaml": hook, "templates/version.yaml": configMap("queue", version),
	}))
}

func (s *shop) queueOptions(image string) string {
	return fmt.Sprintf(inShop+"helm: {repo: %q, chart: queue, version: ^1, values: {image: %q}}\n", s.charts.URL, image)
}

// wantQueueToUpgrade changes the chart from the repository, which then gets the newest version and a pin.
func (s *shop) wantQueueToUpgrade(t *testing.T, version string) {
	t.Helper()
	s.Commit(t, map[string]string{"queue/fleet.yaml": s.queueOptions("migrate:2")})
	for _, site := range s.sites {
		site.await(t, "configmap/queue", "{.data.value}", version)
		site.await(t, "secret/sh.helm.release.v1.shop-queue.v1", "{.metadata.labels.status}", "superseded")
	}
	s.awaitRest(t)
	s.wantWrites(t, "configmaps/queue", "jobs/queue-migrate", "secrets/", "secrets/queue", "secrets/sh.helm.release.v1.shop-queue.v1")
	if table := s.reporter.Run(t, "status").Stdout; strings.Count(table, "queue "+version) != len(s.sites) {
		t.Errorf("each cluster should show queue %s:\n%s", version, table)
	}
}

func (s *shop) gitRepo(targets string) string {
	return fmt.Sprintf("{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: shop, namespace: %s}, spec: {repo: %q, targets: %s}}",
		ownNamespace, s.URL(), targets)
}

// awaitRest waits until the newest commit is handled, and each bundle has its state on every cluster.
// It returns the messages.
func (s *shop) awaitRest(t *testing.T) (messages string) {
	t.Helper()
	want := map[string]string{}
	for _, site := range s.sites {
		for bundle, state := range s.states {
			want[site.name+" "+bundle] = state
		}
	}
	harness.Eventually(t, func() error {
		status, err := s.reporter.Status(t.Context())
		if err != nil {
			return err
		}
		got := map[string]string{}
		messages = ""
		for _, b := range status.Bundles {
			key := b.Cluster + " " + b.Name
			got[key] = b.State
			if key == s.heldBack && b.State == "OutOfSync" {
				got[key] = "Ready"
			}
			messages += b.Message + "\n"
		}
		if !status.At(s.Head) || !maps.Equal(got, want) {
			return fmt.Errorf("want commit %s and %v, got %+v", s.Head, want, status)
		}
		return nil
	})
	return messages
}

// age takes the first deployment to the state that the comment on shop describes.
func (s *shop) age(t *testing.T) {
	t.Helper()
	s.awaitRest(t)
	for _, site := range s.sites {
		site.kubectl(t, "scale", "deployment/web", "--replicas=3")
		site.kubectl(t, "patch", "ingress/web", "--type=json", "--patch", `[{"op": "add", "path": "/spec/rules/0", "value": {"host": "added.example"}}]`)
	}
	s.Remove(t, "store/claim.yaml")
	s.Commit(t, map[string]string{"mail/fleet.yaml": chartOptions(brokenImage)})
	s.states["shop-store"] = "Ready"
	s.states["shop-mail"] = "ErrApplied"
	harness.Eventually(t, func() error {
		if messages := s.awaitRest(t); strings.Count(messages, "returned to the last good render") != len(s.sites) {
			return fmt.Errorf("helm.atomic has not undone the upgrade everywhere:\n%s", messages)
		}
		return nil
	})
	for _, site := range s.sites {
		site.password = site.get(t, "secret/db", "{.data.password}")
	}
}

// wantUntouched requires that the agents have written nothing. A commit then goes through every
// process, so that work which an upgrade has set off has had its turn, and only that commit is written.
func (s *shop) wantUntouched(t *testing.T) {
	t.Helper()
	s.awaitRest(t)
	s.wantWrites(t)
	news := "after " + s.Head
	s.Commit(t, map[string]string{"news/news.yaml": configMap("news", news)})
	for _, site := range s.sites {
		site.await(t, "configmap/news", "{.data.value}", news)
	}
	s.awaitRest(t)
	s.wantWrites(t, "configmaps/news")
	for _, site := range s.sites {
		site.wantPreserved(t)
	}
}

// wantWebToLand waits for a committed image on some of the clusters. The rules must hold through its apply.
func (s *shop) wantWebToLand(t *testing.T, image string, sites ...*site) {
	t.Helper()
	for _, site := range sites {
		site.await(t, "deployment/web", "{.spec.template.spec.containers[0].image}", image)
	}
	s.awaitRest(t)
	for _, site := range sites {
		site.wantWrites(t, "deployments/web")
		site.wantPreserved(t)
	}
	s.wantWrites(t)
}

// wantDeletionsToLand removes an object and a bundle from git.
func (s *shop) wantDeletionsToLand(t *testing.T) {
	t.Helper()
	s.Remove(t, "news/stale.yaml", "promo")
	s.Commit(t, nil)
	delete(s.states, "shop-promo")
	for _, site := range s.sites {
		site.await(t, "configmap/stale", "{.metadata.name}", "")
		site.await(t, "configmap/promo", "{.metadata.name}", "")
	}
	s.awaitRest(t)
	s.wantWrites(t, "configmaps/promo", "configmaps/stale")
}

// wantChartToUpgrade changes a chart. It also shows that a hook, a new password and a Helm revision
// appear in the audit log when they do happen.
func (s *shop) wantChartToUpgrade(t *testing.T) {
	t.Helper()
	s.Commit(t, map[string]string{"db/fleet.yaml": chartOptions("migrate:2")})
	for _, site := range s.sites {
		site.await(t, "secret/sh.helm.release.v1.shop-db.v2", "{.metadata.labels.status}", "deployed")
		site.await(t, "secret/sh.helm.release.v1.shop-db.v1", "{.metadata.labels.status}", "superseded")
	}
	s.awaitRest(t)
	s.wantWrites(t, "jobs/db-migrate", "secrets/", "secrets/db", "secrets/sh.helm.release.v1.shop-db.v1")
}

func (s *shop) wantWrites(t *testing.T, objects ...string) {
	t.Helper()
	for _, site := range s.sites {
		site.wantWrites(t, objects...)
	}
}
