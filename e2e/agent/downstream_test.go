package agent

import (
	"encoding/base64"
	"strconv"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// copyingChart reads the Secret db through valuesFrom and through lookup. Its hook tells whether the copy came first.
var copyingChart = files{
	"app/fleet.yaml": `defaultNamespace: $NS-app
downstreamResources: [{kind: secret, name: db}]
helm: {valuesFrom: [{secretKeyRef: {name: db}}]}
targetCustomizations: [{clusterName: local, downstreamResources: [{kind: ConfigMap, name: site}, {kind: Secret, name: db}]}]
`,
	"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
	"app/templates/all.yaml": `apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data:
  value: {{ .Values.password }}
  found: {{ index (lookup "v1" "Secret" .Release.Namespace "db").data "values.yaml" | b64dec | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hook, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}
data: {revision: "{{ .Release.Revision }}"}
`,
}

func (s *site) inApp(kind, name string) object.Ref {
	return object.Ref{APIVersion: "v1", Kind: kind, Namespace: s.ns + "-app", Name: name}
}

func (s *site) awaitCopy(name, key, want string) (copied *object.Object) {
	s.Helper()
	harness.Eventually(s, func() error {
		if copied = s.get(s.inApp("Secret", name)); copied == nil {
			return same(absent, want)
		}
		got, _ := base64.StdEncoding.DecodeString(object.Text(copied.Object, "data", key))
		return same(string(got), want)
	})
	return copied
}

func downstreamResources(s *site) {
	const allowed = "allowedDownstreamResources: [{kind: Secret, name: db}, {kind: ConfigMap, name: site}],"
	rotate := func(password string) { s.apply(secret("db", "values.yaml: 'password: "+password+"'")) }
	s.commit(copyingChart)
	daemon := s.startForGitRepos()
	rotate("first-horse")
	s.apply(gitRepo("shop", s.url, ""))
	s.awaitBundle("shop-app", api.ErrApplied, "add {kind: Secret, name: db} to allowedDownstreamResources of GitRepo shop")
	s.apply(gitRepo("other", s.url, "paths: [nothing], helmSecretName: db,"))
	s.apply(gitRepo("shop", s.url, allowed))
	s.awaitBundle("shop-app", api.ErrApplied, "Secret db is the helmSecretName of GitRepo other")
	s.kubectl("delete gitrepo other --timeout=90s")
	s.awaitBundle("shop-app", api.ErrApplied, "ConfigMap "+s.ns+"/site does not exist")
	s.must(same(s.get(object.NamespaceRef(s.ns+"-app")), nil))

	s.apply(configMap("site", "north"))
	s.awaitBundle("shop-app", api.Ready)
	wantDeployed := func(password, revision string) {
		s.Helper()
		copied := s.awaitCopy("db", "values.yaml", "password: "+password)
		harness.Eventually(s, func() error {
			return same(object.Text(s.get(s.inApp("ConfigMap", "app")).Object, "data", "value"), password)
		})
		s.awaitBundle("shop-app", api.Ready)
		s.must(same(object.Text(s.get(s.inApp("ConfigMap", "app")).Object, "data", "found"), "password: "+password))
		hook := s.get(s.inApp("ConfigMap", "hook"))
		s.must(same(object.Text(hook.Object, "data", "revision"), revision))
		s.must(same(versionOf(s, copied) < versionOf(s, hook), true))
		s.must(same(copied.GetAnnotations()["kubectl.kubernetes.io/last-applied-configuration"], ""))
	}
	wantDeployed("first-horse", "1")
	s.must(contains(s.run("diff", s.git.Dir), "unchanged"))
	s.kubectl("annotate secret db kubectl.kubernetes.io/note=nothing") // This redeploys nothing, so the next revision is 2.
	rotate("second-horse")
	wantDeployed("second-horse", "2")

	s.patch(s.inApp("Secret", "db"), "kubectl-edit", `{"stringData":{"values.yaml":"password: third-horse"}}`)
	s.awaitBundle("shop-app", api.Modified, "secret.v1 "+s.ns+"-app/db modified")
	shown := []string{s.kubectl("get plumbline,events --output=yaml"), s.run("status"), daemon.Log()}
	for _, value := range []string{"-horse", base64.StdEncoding.EncodeToString([]byte("password: second-horse"))} {
		s.wantHidden(value, shown...)
	}

	s.kubectl("delete secret db")
	s.awaitBundle("shop-app", api.ErrApplied, "Secret "+s.ns+"/db does not exist")
	s.awaitCopy("db", "values.yaml", "password: third-horse")
	rotate("fourth-horse")
	wantDeployed("fourth-horse", "3")

	s.commit(files{"app/templates/all.yaml": "# Nothing."})
	s.awaitBundle("shop-app", api.ErrApplied, "renders no object")
	s.commit(files{"app/fleet.yaml": "{defaultNamespace: $NS-app, downstreamResources: [{kind: Secret, name: db}]}", "app/templates/all.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}"})
	s.awaitGone(s.inApp("ConfigMap", "site"))
	s.kubectl("delete gitrepo shop --timeout=90s")
	s.must(same(s.get(s.inApp("Secret", "db")), nil))
	s.kubectl("get secret/db configmap/site")
}

// versionOf orders writes. All objects of the test's API server are in one etcd.
func versionOf(s *site, obj *object.Object) int {
	version, err := strconv.Atoi(obj.GetResourceVersion())
	s.must(err)
	return version
}

// sharedCopies has two bundles want a copy that Fleet made, and a third deploy into the namespace of the source.
func sharedCopies(s *site) {
	const copying = "downstreamResources: [{kind: Secret, name: pull}]\n"
	s.must(s.person.EnsureNamespace(s.Context(), s.ns))
	s.must(s.person.EnsureNamespace(s.Context(), s.ns+"-app"))
	s.apply(secret("pull", "token: new"))
	s.apply("{apiVersion: v1, kind: Secret, metadata: {name: pull, namespace: $NS-app, labels: {fleet.cattle.io/bundledeployment: shop-a}}, stringData: {token: old}}")
	fleets, source := s.get(s.inApp("Secret", "pull")), s.get(object.SecretRef(s.ns, "pull"))
	s.commit(files{
		"a/fleet.yaml": copying + "defaultNamespace: $NS-app", "b/fleet.yaml": copying + "defaultNamespace: $NS-app", "b/b.yaml": configMap("b", "git"),
		"home/fleet.yaml": copying + "defaultNamespace: $NS", "home/home.yaml": configMap("home", "git"), "rest/fleet.yaml": noOptions, "rest/rest.yaml": configMap("rest", "git"),
	})
	s.fail("run the agent with --allow-downstream-resource Secret/pull", append(s.agentArgs(), "--once")...)
	s.start("--allow-downstream-resource", "Secret/pull")
	s.awaitRepo("Ready")
	s.must(same(s.awaitCopy("pull", "token", "new").GetUID(), fleets.GetUID()))

	holder, _ := object.OwnerOf(s.get(s.inApp("Secret", "pull")))
	first, second := "a", "b"
	if holder.Bundle == "shop-b" {
		first, second = second, first
	}
	s.commit(nil, first, "home")
	s.awaitGone(s.bundle("shop-" + first))
	s.awaitGone(s.bundle("shop-home"))
	s.awaitRepo("Ready")
	s.must(same(s.get(object.SecretRef(s.ns, "pull")).GetResourceVersion(), source.GetResourceVersion()))
	s.apply(secret("pull", "token: newer"))
	s.must(same(s.awaitCopy("pull", "token", "newer").GetUID(), fleets.GetUID()))
	s.commit(nil, second)
	s.awaitGone(s.inApp("Secret", "pull"))
}
