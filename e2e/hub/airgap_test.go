package hub

import (
	"bytes"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/link/downstream"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
	"github.com/plumbline-gitops/plumbline/internal/trust"
)

// The values were encrypted by the real program: sops encrypt -i --age RECIPIENT secrets.yaml. The key guards nothing else.
var (
	//go:embed testdata/airgap/secrets.yaml
	encryptedValues string
	//go:embed testdata/airgap/test.agekey
	ageKey string
)

const (
	// gap names the story's workspace, its shard, its GitRepo and its agents' and objects' namespaces.
	gap               = "gap"
	decryptedPassword = "tern-lantern-4417"
	hostPassword      = "only-for-the-hub"
)

// airGap is a shard with two replicas that serve artifacts, and two clusters with no route to git or to charts.
type airGap struct {
	*fleet
	git    *gittest.HTTPServer
	repo   *gittest.Repo
	charts *charttest.Repository
	// outside is the hubs' route, and nowhere is the agents'.
	outside, nowhere *outboundProxy
	service          *service
	ship, shore      *harness.Member
}

func (f *fleet) airGapped(t *testing.T) {
	g := f.startAirGap(t)
	leader := g.startReplica(t)
	awaitLog(t, leader, "scanned")
	standby := g.startReplica(t)

	t.Log("The chart and its secret arrive, from a replica that stands by and has packed nothing.")
	g.service.routeTo(t, standby)
	first := g.awaitShop(t, g.repo.Git("rev-parse", "HEAD"), "red from 1.0.0")
	equal(t, "password", string(get[corev1.Secret](t, f.dev.objects, gap, "shop").Data["password"]), decryptedPassword)
	equal(t, "the chart's version", first.Status.Pins[0].Version, "1.0.0")

	t.Log("Only this cluster's agent is served it.")
	manifest, chart := "manifests/"+first.Spec.Grant.Artifact.Digest, "blobs/"+first.Spec.Grant.Pins[0].Digest
	g.requireOnlyShipReads(t, first, manifest, chart)

	t.Log("Drift is reported, and shows no secret.")
	f.dev.Cluster.MustKubectl(t, "-n", gap, "patch", "secret", "shop", "-p", `{"stringData":{"password":"changed-by-hand"}}`)
	drifted := await(t, f.objects, first.Namespace, first.Name, func(d *api.BundleDeployment) bool { return d.Status.State == api.Modified })
	equal(t, "the drifted field", drifted.Status.ModifiedStatus[0].Fields[0].Path, "/data/password")
	shown := f.kubectl(t, "get", "plumbline", "-A", "-o", "yaml")
	f.dev.Cluster.MustKubectl(t, "-n", gap, "patch", "secret", "shop", "-p", fmt.Sprintf(`{"stringData":{"password":%q}}`, decryptedPassword))

	t.Log("A commit that keeps its chart does not send it again, nor another bundle.")
	g.service.routeTo(t, leader)
	g.awaitCopy(t, "north")
	f.kubectl(t, "-n", gap, "patch", "configmap", "site", "-p", `{"data":{"value":"south"}}`) // Nor does a new copy send anything.
	g.awaitCopy(t, "south")
	second := g.awaitShop(t, g.repo.Commit("Turn green", shopFiles("green")), "green from 1.0.0")
	awaitLog(t, leader, second.Spec.Grant.Artifact.Digest)
	equal(t, "the chart was sent again", strings.Contains(leader.Log(), chart), false)
	equal(t, "manifests that were sent", strings.Count(leader.Log(), "/manifests/"), 1)

	t.Log("A commit takes a newer chart, and the grant for the older one is over.")
	g.charts.Publish(shopChart(t, "1.1.0"))
	third := g.awaitShop(t, g.repo.Commit("Turn blue", shopFiles("blue")), "blue from 1.1.0")
	equal(t, "the older chart", g.pull(t, third, third.Namespace+"/"+chart, g.listenerToken(t, f.dev, third)), http.StatusForbidden)

	t.Log("Without a hub, and with an empty cache, the agent still notices drift.")
	leader.Stop(t)
	standby.Stop(t)
	g.ship.Daemon.Stop(t)
	shown += g.ship.Daemon.Log()
	g.ship.CacheDir = t.TempDir()
	g.ship.Start(t)
	for _, edit := range []struct {
		value string
		state api.State
	}{{"by hand", api.Modified}, {"blue from 1.1.0", api.Ready}} {
		f.dev.Cluster.MustKubectl(t, "-n", gap, "patch", "configmap", "shop", "-p", fmt.Sprintf(`{"data":{"value":%q}}`, edit.value))
		await(t, f.objects, third.Namespace, third.Name, func(d *api.BundleDeployment) bool { return d.Status.State == edit.state })
	}

	t.Log("A hub that starts with an empty cache and a new authority deploys nothing.")
	f.kubectl(t, "-n", "plumbline-system", "delete", "secret", "plumbline-artifact-ca")
	version := get[corev1.ConfigMap](t, f.dev.objects, gap, "shop").ResourceVersion
	restarted := g.startReplica(t)
	g.service.routeTo(t, restarted)
	await(t, f.objects, third.Namespace, third.Name, func(d *api.BundleDeployment) bool {
		return !bytes.Equal(d.Spec.Grant.Artifact.CABundle, third.Spec.Grant.Artifact.CABundle)
	})
	g.awaitShop(t, third.Spec.Grant.Commit, "blue from 1.1.0")
	equal(t, "the object's version", get[corev1.ConfigMap](t, f.dev.objects, gap, "shop").ResourceVersion, version)

	t.Log("A rollback restores the earlier chart.")
	equal(t, "exit status", f.hub.Run(t, "rollback", "bundle/"+third.Name, "-n", gap, "--to", second.Spec.Grant.Commit).ExitCode, 0)
	back := g.awaitShop(t, second.Spec.Grant.Commit, "green from 1.0.0")
	equal(t, "the artifact", back.Spec.Grant.Artifact.Digest, second.Spec.Grant.Artifact.Digest)
	equal(t, "password", string(get[corev1.Secret](t, f.dev.objects, gap, "shop").Data["password"]), decryptedPassword)

	g.deliverOtherSources(t)
	g.moveAnObject(t)
	g.outliveAForcePush(t, restarted)

	t.Log("The hub checks signatures.")
	g.requireSignatures(t)

	t.Log("Deleting the GitRepo uninstalls.")
	f.kubectl(t, "delete", "gitrepo", gap, "-n", gap)
	awaitGone[corev1.Secret](t, f.dev.objects, gap, "shop")

	equal(t, "requests of the agents to git or charts", g.nowhere.requests.Load(), 0)
	shown += leader.Log() + standby.Log() + restarted.Log() + g.ship.Daemon.Log()
	for _, secret := range []string{decryptedPassword, base64.StdEncoding.EncodeToString([]byte(decryptedPassword)), hostPassword} {
		equal(t, "a status or a log shows "+secret, strings.Contains(shown, secret), false)
	}
	f.kubectl(t, "delete", "clusters", "--all", "-n", gap)
}

func shopChart(t *testing.T, version string) charttest.Chart {
	t.Helper()
	return charttest.Package(t, "shop", version, map[string]string{
		"templates/map.yaml":    configMap("shop", "{{ .Values.colour }} from {{ .Chart.Version }}"),
		"templates/secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: shop}, stringData: {password: {{ quote .Values.password }} } }\n",
	})
}

func shopFiles(colour string) map[string]string {
	return map[string]string{
		"shop/secrets.yaml": encryptedValues,
		"shop/fleet.yaml":   "helm: {repo: 'http://charts.test', chart: shop, version: ^1.0.0, valuesFiles: [secrets.yaml], values: {colour: " + colour + "}}\n",
	}
}

func (f *fleet) startAirGap(t *testing.T) *airGap {
	t.Helper()
	git := gittest.NewHTTPServer(t, gittest.HTTPOptions{Username: "hub", Password: hostPassword})
	g := &airGap{fleet: f, git: git, repo: gittest.NewRepo(t), charts: charttest.NewRepository(t, charttest.Options{Username: "hub", Password: hostPassword})}
	g.outside = startOutboundProxy(t, map[string]string{"git.test": git.BaseURL, "charts.test": g.charts.URL})
	g.nowhere, g.service = startOutboundProxy(t, nil), startService(t)
	g.charts.Publish(shopChart(t, "1.0.0"))
	g.repo.Write(folders("notes"))
	g.repo.Write(map[string]string{"notes/fleet.yaml": "downstreamResources: [{kind: ConfigMap, name: site}]"})
	g.repo.Commit("Open the shop", shopFiles("red"))

	f.kubectl(t, "create", "namespace", gap)
	f.hub.Cluster.Apply(t, configMap("site", "north"), "-n", gap)
	g.ship, g.shore = g.join(t, f.dev, "ship"), g.join(t, f.test, "shore")
	f.dev.Cluster.MustKubectl(t, "-n", gap+"-agent", "create", "secret", "generic", "age", "--from-literal=test.agekey="+ageKey)
	f.kubectl(t, "-n", gap, "create", "secret", "generic", "login", "--from-literal=username=hub", "--from-literal=password="+hostPassword)
	f.kubectl(t, "-n", gap, "patch", "clusters.plumbline.dev", "ship", "--type=merge", "-p", `{"spec":{"delivery":"hub"}}`)
	repo := gitRepo(gap, g.urlOf(g.repo), "targets: [{clusterName: ship}]",
		"clientSecretName: login", "helmSecretName: login", "helmRepoURLRegex: 'http://(charts|git).test/'", "decryptionSecretName: age",
		"allowedDownstreamResources: [{kind: ConfigMap, name: site}]")
	f.hub.Cluster.Apply(t, strings.Replace(repo, "metadata: {", "metadata: {labels: {"+api.ShardLabel+": "+gap+"}, ", 1), "-n", gap)
	return g
}

func (g *airGap) urlOf(r *gittest.Repo) string {
	return strings.Replace(g.git.URL(r), g.git.BaseURL, "http://git.test", 1)
}

// join starts a further agent on a site.
func (g *airGap) join(t *testing.T, s *site, name string) *harness.Member {
	t.Helper()
	m := &harness.Member{Plumbline: s.Cluster.Plumbline(t), Cluster: s.Cluster, Config: g.hub.Invite(t, name, "-n", gap), Flags: []string{"-n", gap + "-agent"}}
	m.Env = g.nowhere.env()
	m.Start(t)
	await(t, g.objects, gap, name, online)
	return m
}

// startReplica starts a hub with an empty cache.
func (g *airGap) startReplica(t *testing.T) *harness.Daemon {
	t.Helper()
	cli := g.hub.Cluster.Plumbline(t)
	cli.Env = g.outside.env()
	return cli.StartDaemon(t, "hub", "--shard", gap, "--poll-interval", "250ms", "--log-level", "debug",
		"--artifact-url", "https://"+g.service.address, "--artifact-listen", "127.0.0.1:0")
}

// awaitShop returns the chart's deployment once all is ready, and the chart is at a commit.
func (g *airGap) awaitShop(t *testing.T, commit, value string) *api.BundleDeployment {
	t.Helper()
	namespace := get[api.Cluster](t, g.objects, gap, "ship").Status.Namespace
	await(t, g.objects, namespace, gap+"-notes", func(d *api.BundleDeployment) bool { return d.Status.State == api.Ready })
	d := await(t, g.objects, namespace, gap+"-shop", func(d *api.BundleDeployment) bool {
		return d.Spec.Grant.Commit == commit && d.Status.ObservedGeneration == d.Generation && d.Status.State == api.Ready
	})
	equal(t, "value", get[corev1.ConfigMap](t, g.dev.objects, gap, "shop").Data["value"], value)
	return d
}

func (g *airGap) awaitCopy(t *testing.T, value string) {
	t.Helper()
	await(t, g.dev.objects, gap, "site", func(c *corev1.ConfigMap) bool { return c.Data["value"] == value })
}

// listenerToken returns a token for a deployment's listener, made by the agent on a site.
func (g *airGap) listenerToken(t *testing.T, s *site, d *api.BundleDeployment) string {
	t.Helper()
	name := map[*site]string{g.dev: "ship", g.test: "shore"}[s]
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: get[api.Cluster](t, g.objects, gap, name).Status.Namespace, Name: join.Agent}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{Audiences: []string{join.ArtifactAudience(d.Spec.Grant.Artifact.URL)}}}
	must(t, g.clientWith(t, tokenOf(t, s, gap+"-agent")).SubResource("token").Create(t.Context(), account, request))
	return request.Status.Token
}

// pull returns the status with which a deployment's listener answers.
func (g *airGap) pull(t *testing.T, d *api.BundleDeployment, path, token string) int {
	t.Helper()
	config, err := trust.TLSConfig(d.Spec.Grant.Artifact.CABundle, false)
	must(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, d.Spec.Grant.Artifact.URL+"/v2/"+path, nil)
	must(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	_, err = io.Copy(io.Discard, response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	return response.StatusCode
}

func (g *airGap) requireOnlyShipReads(t *testing.T, d *api.BundleDeployment, contents ...string) {
	t.Helper()
	ship, shore := g.listenerToken(t, g.dev, d), g.listenerToken(t, g.test, d)
	shoreNamespace := get[api.Cluster](t, g.objects, gap, "shore").Status.Namespace
	for _, content := range contents {
		for who, c := range map[string]struct {
			repository, token string
			status            int
		}{
			"the cluster's agent":                      {d.Namespace, ship, http.StatusOK},
			"another agent":                            {d.Namespace, shore, http.StatusForbidden},
			"another agent, in its own repository":     {shoreNamespace, shore, http.StatusForbidden},
			"the agent's token for the hub API server": {d.Namespace, tokenOf(t, g.dev, gap+"-agent"), http.StatusUnauthorized},
			"no token": {d.Namespace, "", http.StatusUnauthorized},
		} {
			equal(t, who+" asks for "+content, g.pull(t, d, c.repository+"/"+content, c.token), c.status)
		}
	}
	if err := g.clientWith(t, ship).List(t.Context(), &api.BundleDeploymentList{}, client.InNamespace(d.Namespace)); !apierrors.IsUnauthorized(err) {
		t.Errorf("the API server answers the listener's token with: %v", err)
	}
	var shared corev1.SecretList
	carrier := downstream.CarrierName(gap+"-notes", api.DownstreamResource{Kind: "ConfigMap", Name: "site"})
	others := client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("metadata.name", carrier)}
	must(t, g.objects.List(t.Context(), &shared, client.InNamespace(d.Namespace), others))
	equal(t, "Secrets that the agent can read, beside its copy", len(shared.Items), 0)
}

// noListener asks the fleet's hub, which serves no artifacts, for delivery.
func (f *fleet) noListener(t *testing.T) {
	a := &app{fleet: f, Repo: harness.NewRepo(f.owner), name: "unserved"}
	a.Commit(t, folders("a"))
	f.hub.Cluster.Apply(t, gitRepo(a.name, a.URL(), "delivery: hub", "targets: [{clusterName: dev}]"), "-n", workspace)
	await(t, f.objects, workspace, a.name, func(r *api.GitRepo) bool {
		return r.Status.Display.State != string(api.Ready) && strings.Contains(r.Status.Display.Message, "--artifact-url")
	})
	contains(t, f.hub.Run(t, "status", "-n", workspace, "--name", a.name).Stdout, "--artifact-url")
	f.kubectl(t, "patch", "gitrepo", a.name, "--type=merge", "-p", `{"spec":{"delivery":"git"}}`)
	a.awaitReady(t)
}
