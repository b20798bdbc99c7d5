package helm

import (
	"crypto/sha1" //nolint:gosec // Fleet's label is a SHA-1.
	"encoding/base64"
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// install lets the real helm program install the chart in app, and returns what must survive a takeover.
func (s *story) install(flags string) string {
	s.Helper()
	s.helm("install web ./app --create-namespace --wait=hookOnly " + flags)
	return s.identity()
}

// identity changes when an object is replaced, a pod restarts or the password changes.
func (s *story) identity() string {
	s.Helper()
	s.kubectl("rollout status deployment/web --timeout=1m")
	return s.get("deployment/web configmap/web secret/web", "{..uid}{..password}") + s.get("pods -l app=web", "{..uid}")
}

func takeover(s *story) {
	s.commit(chart(), options("values: {color: blue}"), template("extra", configMap("extra", "a: b")), hook("migrate", "pre-install,pre-upgrade", 0, ""))
	identity := s.install("--set color=blue")
	s.once()
	s.equal("identity", s.identity(), identity)
	s.ran("")
	s.history("[{1 deployed}]")

	s.commit(options("values: {color: green}"), template("extra", ""), template("map", configMap("web", "color: {{ .Values.color }}")))
	s.once()
	s.has("configmap/web", "{.data}", `{"color":"green"}`)
	s.exists("configmap/extra", false)
	s.ran("migrate")
	s.history("[{1 superseded} {2 deployed}]")
	s.equal("values", s.helm("get values web -o json"), `{"color":"green"}`)
	s.contains(s.helm("list -o json"), `"name":"web"`, `"revision":"2"`, `"status":"deployed"`)

	// The way back is open too.
	s.helm("uninstall web")
	s.exists("configmap/web", false)
}

func takeoverWithNewValues(s *story) {
	s.commit(chart(), template("extra", configMap("extra", "a: b")), hook("install", "pre-install", 0, ""), hook("upgrade", "pre-upgrade", 0, ""),
		template("secret", "apiVersion: v1\nkind: Secret\nmetadata: {name: web}\ndata:\n  password: "+
			`{{ dig "data" "password" (randAlphaNum 16 | b64enc) (lookup "v1" "Secret" .Release.Namespace "web") }}`))
	identity := s.install("--server-side=false")
	s.commit(options("values: {color: green}"), template("extra", ""), template("map", configMap("web", "color: {{ .Values.color }}")))
	s.once()
	s.equal("identity", s.identity(), identity)
	s.has("configmap/web", "{.data}", `{"color":"green"}`)
	s.exists("configmap/extra", false)
	s.ran("upgrade")
	s.history("[{1 superseded} {2 deployed}]")
}

func takeoverAfterPause(s *story) {
	s.commit(chart(), options("", "paused: true"))
	s.install("")
	s.agent.Start(s)
	s.await("OutOfSync")
	s.helm("upgrade web ./app")
	identity := s.identity()
	s.commit(options(""))
	s.await("Ready")
	s.equal("identity", s.identity(), identity)
}

func takeoverAbandoned(s *story) {
	s.commit(chart())
	identity := s.install("")
	refused := template("bad", "{apiVersion: v1, kind: Service, metadata: {name: bad}, spec: {type: Wrong}}")

	s.commit(options(""), refused)
	s.once("Unsupported value")
	s.agent.Repo.Remove(s, "app")
	s.commit(files{"app/fleet.yaml": "defaultNamespace: $NS", "app/map.yaml": configMap("unrelated", "a: b")})
	s.once()
	s.remove("app")
	s.once()
	s.equal("identity", s.identity(), identity)

	s.commit(chart(), options("values: {hookImage: '"+badImage+"'}"), hook("migrate", "pre-upgrade", 0, ""))
	s.once("migrate failed")
	s.remove("app")
	s.once()
	s.equal("identity", s.identity(), identity)
	s.history("[{1 deployed}]")
}

func takeoverOfNamesake(s *story) {
	s.commit(chart())
	identity := s.install("")
	s.agent.Repo.Remove(s, "app")
	s.commit(options(""), files{"app/map.yaml": configMap("unrelated", "a: b")})
	s.once("shares no object with the bundle")
	s.equal("identity", s.identity(), identity)
	s.commit(options("takeOwnership: true"))
	s.once()
	s.exists("deployment/web", false)
}

// What a release record cannot show is not applied, and the status says so.
func takeoverKustomized(s *story) {
	s.commit(chart())
	identity := s.install("")
	s.commit(options("", "kustomize: {dir: .post}"), files{"app/.post/kustomization.yaml": "commonAnnotations: {team: a}"})
	s.once()
	s.equal("identity", s.identity(), identity)
	s.contains(s.get("-n plumbline-system bundledeployment/$NS-app", "{.status.warnings}"), "a fresh render differs")
}

func takeoverOfKept(s *story) {
	s.commit(chart(), options("", "keepResources: true"), hook("migrate", "pre-install,pre-upgrade,pre-delete", 0, ""))
	s.once()
	identity := s.identity()
	s.remove("app")
	s.once()
	s.commit(chart(), options(""), hook("migrate", "pre-install,pre-upgrade,pre-delete", 0, ""))
	s.once()
	s.equal("identity", s.identity(), identity)
	s.ran("migrate")
}

// asFleet simulates Fleet: it gives the release web and its objects the marks that Fleet leaves.
// With a password, it is an upgrade that has generated that one.
func (s *story) asFleet(version, password string) {
	const object = "secret/sh.helm.release.v1.web.v1"
	encoded, err := base64.StdEncoding.DecodeString(s.get(object, "{.data.release}"))
	s.must(err)
	stored, err := release.Decode(encoded)
	s.must(err)
	objects, err := release.Objects(stored, false)
	s.must(err)
	id := s.expand("default-$NS-app")
	stored.Manifest = ""
	for _, o := range objects {
		if o.GetKind() == "Secret" && password != "" {
			o.Object["data"] = map[string]any{"password": base64.StdEncoding.EncodeToString([]byte(password))}
		}
		o.SetAnnotations(map[string]string{"objectset.rio.cattle.io/id": id})
		o.SetLabels(map[string]string{"objectset.rio.cattle.io/hash": fmt.Sprintf("%x", sha1.Sum([]byte(id)))}) //nolint:gosec // As above.
		text, err := yaml.Marshal(o.Object)
		s.must(err)
		stored.Manifest += "---\n" + string(text)
		release.Name{Namespace: s.name, Name: "web"}.Mark(o.Unstructured)
		text, err = yaml.Marshal(o.Object)
		s.must(err)
		s.apply(string(text), "--server-side", "--force-conflicts", "--field-manager=fleetagent", "-n", s.name)
	}
	stored.Chart.Metadata.Version = version
	stored.Chart.Metadata.Annotations = map[string]string{"fleet.cattle.io/bundle-id": s.name + "-app", "fleet.cattle.io/agent-namespace": s.name}
	encoded, err = release.Encode(stored)
	s.must(err)
	s.kubectl(fmt.Sprintf(`patch %s -p {"data":{"release":%q}}`, object, base64.StdEncoding.EncodeToString(encoded)))
}

func (s *story) startFleetAgent(namespace string) (stop func()) {
	s.apply(strings.ReplaceAll(deployment("example.test/fleet:1"), "web", "fleet-agent"), "-n", namespace)
	return func() {
		s.kubectl("scale -n " + namespace + " deployment/fleet-agent --replicas=0")
		s.gets("-n "+namespace+" deployment/fleet-agent", "{.status.observedGeneration},{.status.replicas}", "2,")
	}
}

func fleetChart(s *story) {
	s.commit(chart(), options(""), hook("migrate", "pre-upgrade", 0, ""))
	s.install("")
	s.asFleet("1.0.0", "")
	stop := s.startFleetAgent(s.name)
	p := proxy.Start(s, s.cluster.Config(controlplane.Agent))
	s.agent.Kubeconfig = p.Kubeconfig
	s.agent.Start(s)
	s.await("ErrApplied", "while Fleet's agent still runs")

	// Fleet goes on working until it is stopped, which is after the agent has read the release.
	arrived, answer := p.Hold(func(r proxy.Request) bool {
		return r.Resource == "deployments" && r.Namespace == s.name && r.Name == "fleet-agent"
	})
	harness.Eventually(s, arrived)
	s.asFleet("1.0.0", "upgraded")
	identity := s.identity()
	stop()
	answer()
	s.await("Ready")
	s.equal("identity", s.identity(), identity)
	s.ran("")
	s.has("configmap/web", `{.metadata.labels.objectset\.rio\.cattle\.io/hash}`, "")
	s.history("[{1 superseded} {2 deployed}]")
	if metadata := s.helm("get metadata web -o json"); strings.Contains(metadata, "bundle-id") {
		s.Errorf("Fleet would still uninstall the release: %s", metadata)
	}
}

func fleetRaw(s *story) {
	raw := files{
		"web.yaml": deployment("example.test/web:1"), "map.yaml": configMap("web", "color: red\n  old: field"), "extra.yaml": configMap("extra", "a: b"),
		"secret.yaml": "{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {password: fixed}}",
	}
	generated, inGit := files{"app/Chart.yaml": "{apiVersion: v2, name: $NS-app, version: 0.0.0}"}, options("")
	for name, content := range raw {
		generated["app/templates/"+name], inGit["app/"+name] = content, content
	}
	s.commit(generated)
	identity := s.install("")
	s.asFleet("v0.0.0+git-0123456789ab", "")
	s.agent.Repo.Remove(s, "app")
	s.commit(inGit)
	s.once()
	s.equal("identity", s.identity(), identity)

	s.agent.Repo.Remove(s, "app/extra.yaml")
	s.commit(files{"app/map.yaml": configMap("web", "color: red")})
	s.once()
	s.has("configmap/web", "{.data}", `{"color":"red"}`)
	s.exists("configmap/extra", false)
	s.history("[{2 superseded} {3 deployed}]")
}

func fleetWithoutRelease(s *story) {
	s.commit(chart(), options(""), hook("install", "pre-install", 0, ""), hook("upgrade", "pre-upgrade", 0, ""))
	s.install("")
	s.asFleet("1.0.0", "")
	s.kubectl("delete secret/sh.helm.release.v1.web.v1")
	uid := s.uid("deployment/web")
	s.kubectl("create namespace cattle-fleet-system")
	stop := s.startFleetAgent("cattle-fleet-system")
	s.once("while Fleet's agent still runs")
	stop()
	s.once()
	s.equal("UID", s.uid("deployment/web"), uid)
	s.ran("upgrade")
	s.commit(template("map", configMap("web", "color: red")))
	s.once()
	s.has("configmap/web", "{.data}", `{"color":"red"}`)
}
