package helm

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

var login = charttest.Options{Username: "reader", Password: "open-sesame-42"}

// publish serves two versions of a chart from a repository and from a registry, and commits a bundle for each server.
func (s *story) publish() (repository *charttest.Repository, urlRegex string) {
	repository, registry := charttest.NewRepository(s, login), charttest.NewRegistry(s, login)
	for _, version := range []string{"1.0.0", "1.1.0"} {
		packaged := charttest.Package(s, "web", version, files{"templates/map.yaml": configMap("{{ .Release.Name }}", "version: {{ .Chart.Version }}")})
		repository.Publish(packaged)
		registry.Publish(packaged)
	}
	s.commit(options("repo: '"+repository.URL+"', chart: web, version: 1.0.0"),
		files{"oci/fleet.yaml": "defaultNamespace: $NS\nhelm: {releaseName: oci, version: ^1, repo: '" + registry.ChartURL("web") + "'}"})
	return repository, repository.URLRegex() + "|" + registry.URLRegex()
}

func sourcesByFlags(s *story) {
	repository, urlRegex := s.publish()
	passwordFile := filepath.Join(s.TempDir(), "password")
	s.must(os.WriteFile(passwordFile, []byte(login.Password+"\n"), 0o600))
	s.agent.Flags = []string{"--helm-username", login.Username, "--helm-password-file", passwordFile, "--helm-plain-http"}
	s.once("helmRepoURLRegex")
	s.equal("requests with the password", fmt.Sprint(repository.Counts().WithCredentials), "0")

	s.agent.Flags = append(s.agent.Flags, "--helm-repo-url-regex", urlRegex)
	s.once()
	s.has("configmap/web", "{.data.version}", "1.0.0")
	s.has("configmap/oci", "{.data.version}", "1.1.0")

	repository.Fail(http.StatusServiceUnavailable)
	s.agent.CacheDir = s.TempDir()
	s.once() // Nothing has changed, so nothing is downloaded.
	s.commit(options("repo: '" + repository.URL + "', chart: web, version: 1.1.0"))
	s.once("503")
	s.has("configmap/web", "{.data.version}", "1.0.0")
	repository.Reset()
	s.once()
	s.has("configmap/web", "{.data.version}", "1.1.0")
}

func sourcesBySecret(s *story) {
	s.agent.Run(s, "agent", "--once", "-n", s.name) // It creates the definitions and its namespace.
	_, urlRegex := s.publish()
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: charts, namespace: $NS}, stringData: {username: reader, basicHTTP: 'true', password: %s}}"
	s.apply(fmt.Sprintf(secret, "wrong-password-7"))
	s.apply(fmt.Sprintf("{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: $NS, namespace: $NS}, spec: {repo: %q, helmSecretName: charts, helmRepoURLRegex: %q}}",
		s.agent.Repo.URL(), urlRegex))
	daemon := s.agent.StartDaemon(s, "agent", "-n", s.name, "--poll-interval", "250ms")
	s.gets("bundledeployment/$NS-app", "{.status.state}", "ErrApplied")
	s.apply(fmt.Sprintf(secret, login.Password))
	s.gets("configmap/web", "{.data.version}", "1.0.0")
	s.gets("configmap/oci", "{.data.version}", "1.1.0")
	s.hides(daemon.Log(), login.Password, "wrong-password-7")
}

func (s *story) hides(text string, secrets ...string) {
	s.Helper()
	for _, secret := range secrets {
		if strings.Contains(text, secret) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(secret))) {
			s.Fatalf("%q shows in:\n%s", secret, text)
		}
	}
}

func releaseValues(s *story) {
	s.commit(chart(), options(""), template("release", configMap("release",
		"is: {{ .Release.Name }} {{ .Release.Namespace }} {{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }} {{ .Release.Service }}")))
	s.once()
	s.has("configmap/release", "{.data.is}", "web $NS 1 true false Helm")
	s.kubectl("rollout status deployment/web --timeout=1m")

	s.commit(options("values: {color: blue}", "paused: true"))
	s.once()
	s.await("OutOfSync", "paused")
	s.has("configmap/web", "{.data.color}", "red")
	s.commit(options("values: {color: blue}"))
	s.once()
	s.has("configmap/release", "{.data.is}", "web $NS 2 false true Helm")

	s.kubectl(`patch configmap/web -p {"data":{"color":"pink"}}`)
	s.once()
	s.has("configmap/web", "{.data.color}", "pink")
	s.commit(options("values: {color: blue}", "forceSyncGeneration: 1"))
	s.once()
	s.has("configmap/web", "{.data.color}", "blue")
	s.history("[{2 superseded} {3 deployed}]")
}

func valuesFrom(s *story) {
	s.kubectl("create namespace $NS")
	values := "{apiVersion: v1, kind: Secret, metadata: {name: values, namespace: $NS}, stringData: {values.yaml: '%s'}}"
	s.commit(chart(), options("valuesFrom: [{configMapKeyRef: {name: values}, secretKeyRef: {name: values}}]"))
	daemon := s.agent.Start(s)
	hidden := func() {
		s.Helper()
		s.hides(daemon.Log()+s.agent.Run(s, "status", "--name", s.name, "-o", "json").Stdout+s.kubectl("get -n plumbline-system bundledeployment/$NS-app -o yaml"),
			"first-secret", "second-secret")
	}
	s.await("ErrApplied", "does not exist")
	s.apply(configMap("values", "values.yaml: 'color: loses'"), "-n", s.name)
	s.apply(fmt.Sprintf(values, "color: first-secret"))
	s.await("Ready")
	s.has("configmap/web", "{.data.color}", "first-secret")

	s.apply(configMap("values", "values.yaml: 'image: example.test/web:2'"), "-n", s.name)
	s.gets("deployment/web", "{..image}", "example.test/web:2")
	s.await("Ready")
	s.kubectl(`patch configmap/web -p {"data":{"color":"pink"}}`)
	s.await("Modified", "color")
	hidden()

	// The server quotes what it refuses, and a render's errors name objects.
	s.commit(template("bad", "apiVersion: v1\nkind: Service\nmetadata: {name: bad}\nspec: {ports: [{port: 80}], type: '{{ .Values.color }}'}"))
	s.await("ErrApplied", "Unsupported value")
	hidden()
	s.commit(template("bad", configMap("{{ .Values.color }}", "a: b")+"---\n"+configMap("{{ .Values.color }}", "a: c")))
	s.await("ErrApplied", "also defined")
	s.apply(fmt.Sprintf(values, "color: second-secret"))
	s.commit(template("map", configMap("web", "color: {{ .Values.color }}"))) // A commit, to know when the status is new.
	s.await("ErrApplied", "also defined")
	hidden()
	s.remove("app/templates/bad.yaml")
	s.gets("configmap/web", "{.data.color}", "second-secret")
}

func account(s *story) {
	s.kubectl("create namespace $NS")
	s.commit(chart(), options("", "serviceAccount: $NS"), hook("migrate", "pre-install", 0, ""))
	s.once("does not exist; create it in the agent's namespace")
	s.kubectl("create -n plumbline-system serviceaccount $NS")
	s.once("forbidden")
	s.kubectl("create role all --verb=* --resource=secrets,configmaps,deployments,jobs")
	s.kubectl("create rolebinding all --role=all --serviceaccount=plumbline-system:$NS")
	s.agent.Start(s)
	s.await("Ready")

	const refused = `User "system:serviceaccount:plumbline-system:account" cannot`
	s.kubectl("create -n default configmap $NS-private --from-literal=values.yaml={}")
	outside := "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: $NS-outside\n  namespace: default\n"
	for _, attempt := range []files{
		template("extra", outside),
		template("extra", outside+"  annotations: {helm.sh/hook: pre-upgrade}"),
		template("extra", configMap("copy", `a: {{ lookup "v1" "ConfigMap" "default" "$NS-private" | toJson | quote }}`)),
		options("valuesFrom: [{configMapKeyRef: {name: $NS-private, namespace: default}}]", "serviceAccount: $NS"),
		options("", "serviceAccount: $NS", "namespaceLabels: {team: a}"),
	} {
		s.commit(options("", "serviceAccount: $NS"), template("extra", ""), attempt)
		s.await("ErrApplied", refused)
	}
	s.exists("-n default configmap/$NS-outside", false)
	s.exists("configmap/copy", false)
	s.has("namespace/$NS", "{.metadata.labels.team}", "")

	s.commit(options("", "serviceAccount: $NS"), template("extra", configMap("copy", `a: {{ (lookup "v1" "ConfigMap" "$NS" "web").data.color }}`)))
	s.await("Ready")
	s.has("configmap/copy", "{.data.a}", "red")
}

func namespaces(s *story) {
	s.commit(chart(), options("", "createNamespace: false"))
	s.once("not found")
	s.commit(options("", "deleteNamespace: true", "namespaceLabels: {team: a, tier: b}", "namespaceAnnotations: {note: c}"))
	s.once()
	s.kubectl("label namespace/$NS theirs=d")
	const marks = "{.metadata.labels.team},{.metadata.labels.tier},{.metadata.annotations.note},{.metadata.labels.theirs}"
	s.has("namespace/$NS", marks, "a,b,c,d")
	s.commit(options("", "deleteNamespace: true", "namespaceLabels: {team: e}"),
		files{"guest/fleet.yaml": "{defaultNamespace: $NS-theirs, deleteNamespace: true}", "guest/map.yaml": configMap("guest", "a: b")})
	s.kubectl("create namespace $NS-theirs")
	s.once()
	s.has("namespace/$NS", marks, "e,,,d")

	s.remove("app", "guest")
	s.once()
	if s.get("namespace/$NS", "{.status.phase}") == "Active" {
		s.Error("the namespace that the bundle created is not being deleted")
	}
	s.has("namespace/$NS-theirs", "{.status.phase}", "Active")
}

func sharedDefinitions(s *story) {
	for _, dir := range []string{"app", "twin"} {
		s.commit(files{
			dir + "/fleet.yaml": "defaultNamespace: $NS", dir + "/Chart.yaml": chart()["app/Chart.yaml"],
			dir + "/templates/widget.yaml": "{apiVersion: shared.example.test/v1, kind: Widget, metadata: {name: " + dir + "}}",
			dir + "/crds/widget.yaml": `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.shared.example.test}
spec:
  group: shared.example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`,
		})
	}
	s.once()
	s.has("widgets", "{.items[*].metadata.name}", "app twin")
	s.remove("app")
	s.once()
	s.has("widgets", "{.items[*].metadata.name}", "twin")
	s.remove("twin")
	s.once()
	s.exists("crd/widgets.shared.example.test", true)
}
