// Package charts installs the Helm charts on real control planes, and runs their pods' commands.
package charts

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

const (
	system = "plumbline-system"
	// fetched is a metric that only a working replica has.
	fetched = "plumbline_repo_last_fetch_timestamp_seconds{"
	quickly = "--set=pollInterval=500ms"
)

func TestCharts(t *testing.T) {
	central, _ := harness.StartClusterWithNode(t)
	edge, _ := harness.StartClusterWithNode(t)
	// Each cluster's first release installs the CRDs that the later ones share.
	hub := install(t, central, system, "plumbline-hub", hubChart, quickly)
	t.Run("GitRepos outlive the release", func(t *testing.T) { testGitRepos(t, install(t, edge, "plain", "plain", agentChart, quickly)) })

	t.Run("managed", func(t *testing.T) {
		t.Parallel()
		testManaged(t, hub, edge)
	})
	t.Run("standalone", func(t *testing.T) {
		t.Parallel()
		t.Run("one URL beside a hub", func(t *testing.T) { testStandalone(t, central) })
		t.Run("confined", func(t *testing.T) { testConfined(t, edge) })
	})
}

func settings(namespace, colour string) map[string]string {
	return map[string]string{"app/settings.yaml": fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: %s}, data: {colour: %s}}`, namespace, colour)}
}

// shop returns a repository with settings and a workload for a new namespace.
func shop(t testing.TB, cluster *harness.Cluster, namespace string) *gittest.Repo {
	t.Helper()
	cluster.MustKubectl(t, "create", "namespace", namespace)
	repo, files := gittest.NewRepo(t), settings(namespace, "red")
	files["app/web.yaml"] = fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: %s}, spec: {
  selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}}}`, namespace)
	repo.Commit("Add the shop", files)
	return repo
}

// copying returns a fleet.yaml that has two objects copied into a namespace, and creates their sources.
func (r *release) copying(t testing.TB, namespace string) map[string]string {
	t.Helper()
	r.kubectl(t, "create", "secret", "generic", "db")
	r.kubectl(t, "create", "configmap", "site")
	return map[string]string{"app/fleet.yaml": "{defaultNamespace: " + namespace + ", downstreamResources: " + copied + "}"}
}

const copied = "[{kind: Secret, name: db}, {kind: ConfigMap, name: site}]"

// versions changes whenever one of the shop's objects is written or replaced.
func versions(t testing.TB, cluster *harness.Cluster, namespace string) string {
	t.Helper()
	return cluster.MustKubectl(t, "get", "-n", namespace, "configmap/settings", "deployment/web", "-o", "jsonpath={range .items[*]}{.metadata.uid} {.metadata.resourceVersion} {end}")
}

func requireUntouched(t testing.TB, cluster *harness.Cluster, namespace, before string) {
	t.Helper()
	if after := versions(t, cluster, namespace); after != before {
		t.Fatalf("the deployed objects were %s, and are now %s", before, after)
	}
}

// await returns the bundle whose name starts with repo, once `plumbline status` shows it at a commit and in a state.
func (r *release) await(t testing.TB, repo, commit, state string) (bundle drive.BundleStatus) {
	t.Helper()
	cli := r.cluster.Plumbline(t)
	harness.Eventually(t, func() error {
		r.requireRights(t)
		status, err := cli.Status(t.Context(), "--namespace", r.namespace)
		i := slices.IndexFunc(status.Bundles, func(b drive.BundleStatus) bool {
			return strings.HasPrefix(b.Name, repo) && (commit == "" || b.Commit == commit) && b.State == state
		})
		if i < 0 {
			return fmt.Errorf("no bundle is %s at %q: %+v (%w)", state, commit, status, err)
		}
		bundle = status.Bundles[i]
		return nil
	})
	return bundle
}

// nextRelease returns a chart with another version, whose GitRepo definition has changed.
func nextRelease(t testing.TB, chart string) string {
	t.Helper()
	next := copyOf(t, chart)
	write(t, filepath.Join(next, "Chart.yaml"), regexp.MustCompile(`(?m)^(version|appVersion): .*`).ReplaceAllString(read(t, next, "Chart.yaml"), "$1: 99.0.0"))
	path := filepath.Join(next, "files/crds/plumbline.dev_gitrepos.yaml")
	crd := regexp.MustCompile(`plumbline.dev/revision: "\d+"`).ReplaceAllString(read(t, path), `plumbline.dev/revision: "99"`)
	write(t, path, strings.Replace(crd, "    categories:\n", "    categories:\n    - next\n", 1))
	return next
}

func requireNextDefinition(t testing.TB, cluster *harness.Cluster) {
	t.Helper()
	if got := cluster.MustKubectl(t, "get", "crd", "gitrepos.plumbline.dev", "-o", "jsonpath={.spec.names.categories[0]}"); got != "next" {
		t.Errorf("the GitRepo definition is not the next release's: its first category is %q", got)
	}
}

func testManaged(t *testing.T, hub *release, edge *harness.Cluster) {
	repo, cli := shop(t, edge, "shop"), hub.cluster.Plumbline(t)
	invitation := cli.Run(t, "cluster", "add", "edge", "--label", "env=prod")
	if invitation.ExitCode != 0 {
		t.Fatal(invitation.Stderr)
	}
	agent := install(t, edge, system, "plumbline-agent", agentChart, "--values", write(t, filepath.Join(t.TempDir(), "edge.yaml"), invitation.Stdout))
	if strings.Contains(agent.kubectl(t, "get", "pods,configmaps", "-o", "yaml"), "plj1.") {
		t.Error("the join token is outside its Secret")
	}
	repo.Commit("Copy from the hub", hub.copying(t, "shop"))
	server := gittest.NewHTTPServer(t, gittest.HTTPOptions{Username: "shop", Password: "open-sesame"})
	hub.kubectl(t, "create", "secret", "generic", "git", "--from-literal=username=shop", "--from-literal=password=open-sesame")
	hub.cluster.Apply(t, fmt.Sprintf(`{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: shop, namespace: %s},
  spec: {repo: %q, clientSecretName: git, shareCredentials: true, allowedDownstreamResources: %s, targets: [{clusterSelector: {matchLabels: {env: prod}}}]}}`, system, server.URL(repo), copied))
	bundle := hub.await(t, "shop", "", "Ready").Name
	edge.MustKubectl(t, "get", "-n", "shop", "secret/db", "configmap/site")
	requireTrueActors(t, hub, map[string]string{"gitrepos/shop": "repo/shop", "bundles/" + bundle: "bundle/" + bundle, "clusters/edge": "--cluster=edge"})
	edge.MustKubectl(t, "patch", "-n", "shop", "configmap/settings", "--patch", `{"data": {"colour": "blue"}}`)
	if drift := hub.await(t, "shop", "", "Modified").Modified; len(drift) != 1 || drift[0].Name != "settings" {
		t.Fatalf("the hub reports %+v", drift)
	}
	before := versions(t, edge, "shop")

	hub.upgrade(t, nextRelease(t, hubChart), "--set=replicas=2,artifacts.url=https://artifacts.example.com")
	hub.kubectl(t, "get", "secret/plumbline-artifact-ca", "service/plumbline-hub-oci")
	requireNextDefinition(t, hub.cluster)
	// Another release holds this cluster's definitions, and they are older.
	agent.upgrade(t, nextRelease(t, agentChart), "--set=replicas=2", "--take-ownership", "--force-conflicts")
	requireNextDefinition(t, edge)
	hub.failOver(t, fetched)
	agent.failOver(t, "plumbline_bundle_state{")
	hub.await(t, "shop", "", "Modified")
	requireUntouched(t, edge, "shop", before)

	hub.await(t, "shop", repo.Commit("Turn green", settings("shop", "green")), "Ready")
	before = versions(t, edge, "shop")
	requireShardTakesOver(t, hub)
	requireHubIsBounded(t, hub)
	agent.uninstall(t)
	if removal := cli.Run(t, "cluster", "remove", "edge"); removal.ExitCode != 0 {
		t.Fatal(removal.Stderr)
	}
	hub.uninstall(t)
	requireUntouched(t, edge, "shop", before)
	hub.kubectl(t, "get", "gitrepos.plumbline.dev/shop")
	requireNextDefinition(t, hub.cluster)
	requireNextDefinition(t, edge)
}

func requireHubIsBounded(t *testing.T, hub *release) {
	const asHub = "--as=system:serviceaccount:" + system + ":plumbline-hub"
	hub.kubectl(t, "create", "secret", "generic", "plumbline-session-key", asHub)
	hub.kubectl(t, "auth", "can-i", "create", "tokenreviews", asHub)
	for refusal, commands := range map[string][]string{
		"is forbidden: User": {"get pods", "create configmap c", "delete configmap site -n " + system, "create deployment web --image=web", "create clusterrolebinding b --clusterrole=view --user=u"},
		"only in its clusters' namespaces": {
			"create token default", "create secret generic s -n " + system, "delete namespace kube-node-lease --dry-run=server",
			"create role plumbline-join-r --verb=get --resource=secrets", "create rolebinding plumbline-join-r --role=plumbline-hub --user=u -n " + system,
		},
	} {
		for _, command := range commands {
			_, err := hub.cluster.Kubectl(t.Context(), append(strings.Fields(command), asHub)...)
			if err == nil || !strings.Contains(err.Error(), refusal) {
				t.Errorf("as the hub, %q gives %v", command, err)
			}
		}
	}
}

func testStandalone(t *testing.T, cluster *harness.Cluster) {
	repo := shop(t, cluster, "solo")
	agent := install(t, cluster, "solo-system", "solo", agentChart, "--set", "repo.url="+gittest.NewHTTPServer(t, gittest.HTTPOptions{}).URL(repo))
	agent.await(t, "solo", "", "Ready")
	if body, _ := agent.pods[0].fetch(t, "http", "/metrics"); strings.Contains(body, "plumbline_build_info") {
		t.Error("the port that an Ingress exposes serves the metrics")
	}

	private := gittest.NewHTTPServer(t, gittest.HTTPOptions{TLS: true, Username: "shop", Password: "open-sesame"})
	agent.kubectl(t, "create", "secret", "generic", "git", "--from-literal=username=shop", "--from-literal=password=open-sesame")
	agent.upgrade(t, agentChart, quickly, "--set=repo.secret.name=git,cluster.labels.env=prod,cluster.values.zone=a,repo.url="+private.URL(repo),
		"--set-file=extraCAs.pem="+write(t, filepath.Join(t.TempDir(), "ca.pem"), string(private.CABundle)),
		"--set=ingress.enabled=true,ingress.host=plumbline.example.com,ingress.tlsSecret=tls,dashboard.enabled=true,tolerations[0].operator=Exists")
	agent.await(t, "solo", repo.Commit("Turn green", settings("solo", "green")), "Ready")

	before := versions(t, cluster, "solo")
	agent.uninstall(t)
	requireUntouched(t, cluster, "solo", before)
}

func testConfined(t *testing.T, cluster *harness.Cluster) {
	repo := shop(t, cluster, "team")
	repo.Commit("Make it a bundle", map[string]string{"app/fleet.yaml": "defaultNamespace: team"})
	agent := install(t, cluster, "team-system", "team", agentChart, quickly, "--set=crds.install=false,allowedNamespaces={team},replicas=2,repo.correctDrift=true,repo.url="+repo.URL(),
		"--values", write(t, filepath.Join(t.TempDir(), "copies.yaml"), "repo: {allowedDownstreamResources: "+copied+"}"))
	agent.await(t, "team", repo.Commit("Copy from the agent's namespace", agent.copying(t, "team")), "Ready")
	cluster.MustKubectl(t, "get", "-n", "team", "secret/db", "configmap/site")
	if roles := cluster.MustKubectl(t, "get", "clusterroles,clusterrolebindings", "--selector=app.kubernetes.io/instance=team", "-o", "name"); roles != "" {
		t.Errorf("the release has %s", roles)
	}
	cluster.MustKubectl(t, "patch", "-n", "team", "configmap/settings", "--patch", `{"data": {"colour": "blue"}}`)
	cluster.MustKubectl(t, "wait", "-n", "team", "configmap/settings", "--for=jsonpath={.data.colour}=red", "--timeout="+harness.Patience.String())

	for _, outside := range []struct{ object, named string }{
		{`{apiVersion: v1, kind: ConfigMap, metadata: {name: stray, namespace: default}}`, "default/stray"},
		{`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: stray}}`, "ClusterRole stray"},
	} {
		repo.Commit("Reach outside", map[string]string{"app/stray.yaml": outside.object})
		harness.Eventually(t, func() error {
			if message := agent.await(t, "team", "", "ErrApplied").Message; !strings.Contains(message, outside.named) || !strings.Contains(message, "confined") {
				return fmt.Errorf("the message is %q", message)
			}
			return nil
		})
	}
	agent.uninstall(t)
}

func testGitRepos(t *testing.T, agent *release) {
	repo := shop(t, agent.cluster, "books")
	agent.cluster.Apply(t, fmt.Sprintf(`{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: books, namespace: %s}, spec: {repo: %q}}`, agent.namespace, repo.URL()))
	agent.await(t, "books", "", "Ready")
	requireTrueActors(t, agent, map[string]string{"gitrepos/books": "--cluster=local"})
	before := versions(t, agent.cluster, "books")
	agent.uninstall(t)
	requireUntouched(t, agent.cluster, "books", before)
	agent.kubectl(t, "get", "gitrepos.plumbline.dev/books")
	if _, err := helm(t, agent.cluster.Kubeconfig(controlplane.Person), "install", agent.name, agentChart, "--namespace", agent.namespace); err != nil {
		t.Errorf("the definitions that stayed are in the way: %v", err)
	}
}
