package access

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/faults/stage"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

func inJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// secret returns the manifest of a Secret with these stringData.
func secret(namespace, name string, data map[string]string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: %s}, stringData: %s}\n", name, namespace, inJSON(data))
}

// secretsInGit returns a bundle with a Secret that has new values in data and stringData.
func (x *search) secretsInGit(round string) stage.Files {
	return plain("plain", "defaultNamespace: $NS", fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: in-git}, data: {a: %s}, stringData: {b: %s}}\n",
		base64.StdEncoding.EncodeToString([]byte(x.awkward("data "+round))), inJSON(x.awkward("stringData "+round))))
}

// plantValues gives the chart new values, and returns the name of its ConfigMap.
func (x *search) plantValues(round string) string {
	name := x.word("name " + round)
	values := map[string]string{"name": name, "key": x.word("key " + round), "password": x.awkward("valuesFrom " + round)}
	x.Apply(secret("$NS", "values", map[string]string{"values.yaml": inJSON(values)}))
	return "app-" + name
}

const valuesTemplate = `apiVersion: v1
kind: ConfigMap
metadata: {name: app-{{ .Values.name }}}
data:
  value: {{ toJson .Values.password }}
  encoded: {{ b64enc .Values.password }}
  {{ .Values.key }}: text
`

func valuesChart(more string) stage.Files {
	return chart("chart", "defaultNamespace: $NS\nhelm: {valuesFrom: [{secretKeyRef: {name: values}}]}", valuesTemplate+"---\n"+more)
}

func valuesStayHidden(s *stage.Stage, webhook *tattler) {
	x := newSearch(s)
	const diff = "diff --name=shop "
	name := x.plantValues("1")
	files := valuesChart("")
	maps.Copy(files, x.secretsInGit("1"))
	s.Commit(files)
	for _, format := range []string{"", " -o json"} {
		x.Must(stage.Contains(x.run(diff+s.Git.Dir+format), "in-git", "app-(hidden)"))
	}
	agent := x.startAgent("--repo="+s.URL, "--name=shop")
	s.AwaitReady()
	x.holds(s.Kubectl("get secrets -n $HOME -o json"), "data 1", "stringData 1", "valuesFrom 1", "name 1") // The records.

	// Drift, with further secrets that somebody puts in by hand.
	s.Edit("$NS", name, x.awkward("edited into a ConfigMap"))
	s.Cluster.Apply(s, s.Expand(secret("$NS", "in-git", map[string]string{"a": x.awkward("edited"), "c": x.awkward("added")})))
	s.AwaitBundle("shop-chart", api.Modified, "app-(hidden)")
	s.AwaitBundle("shop-plain", api.Modified)
	x.everywhere(agent, "shop-chart", "shop-plain")
	x.run("explain -n $NS secret/in-git")
	x.Must(stage.Contains(x.run(diff+s.Git.Dir+" -o json"), "drift"))
	s.Kubectl("delete configmap -n $NS " + name)

	// refused has the webhook refuse something that a change brings, and then allow it.
	refused := func(matching, bundle string, change func(), quoted ...string) {
		s.Helper()
		said, allow := webhook.refuse(s.Expand(matching))
		change()
		harness.Eventually(s, func() error { return x.finds(said.String(), quoted...) }) // A write of the step before may be refused first.
		s.AwaitBundle(bundle, api.ErrApplied, tattled)
		x.stored()
		x.run(diff + s.Git.Dir)
		allow()
		s.Commit(stage.Files{"plain/fleet.yaml": "defaultNamespace: $NS\nlabels: {at: at" + s.Head + "}\n"}) // This ends the wait for a retry.
		stage.Await(s, status.Ref("BundleDeployment", s.Home, bundle), func(d *api.BundleDeployment) error { return stage.Same(d.Status.State != api.ErrApplied, true) })
	}
	refused("CREATE $NS/app-", "shop-chart", func() {
		s.Commit(stage.Files{"chart/fleet.yaml": files["chart/fleet.yaml"] + "\ncorrectDrift: {enabled: true}\n"})
	}, "name 1")
	refused("$NS/in-git", "shop-plain", func() { s.Commit(x.secretsInGit("2")) }, "data 2", "stringData 2", "edited")
	refused("CREATE $NS/app-", "shop-chart", func() { x.plantValues("2") }, "valuesFrom 2", "name 2", "key 2")
	refused("$HOME/plumbline.record", "shop-plain", func() { s.Commit(x.secretsInGit("3")) }, "data 3", "data 2")
	refused("DELETE $NS/app-", "shop-chart", func() { x.plantValues("3") }, "valuesFrom 2", "name 2")
	if harness.Thorough() {
		refused("$NS/sh.helm.release", "shop-chart", func() { x.plantValues("4") }, "valuesFrom 4")
		hook := func(round string) func() {
			return func() {
				s.Commit(valuesChart(fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}}, stringData: {a: %s}}",
					inJSON(x.awkward("hook "+round)))))
			}
		}
		refused("CREATE $NS/hook", "shop-chart", hook("1"), "hook 1")
		refused("DELETE $NS/hook", "shop-chart", hook("2"), "hook 1")
		refused("DELETE $NS/in-git", "shop-plain", func() { s.Commit(plain("plain", "defaultNamespace: $NS", stage.ConfigMap("$NS", "other", "1"))) }, "data 3")
	}

	// The API server's own refusals, and files that cannot be read.
	bad := map[string]stage.Files{
		"chart":     valuesChart("{apiVersion: v1, kind: ConfigMap, metadata: {name: bad, labels: {a: {{ toJson .Values.password }} }}}"),
		"fails":     chart("fails", "defaultNamespace: $NS\nhelm: {valuesFrom: [{secretKeyRef: {name: values}}]}", "{{ fail (toJson .Values) }}"),
		"unquoted":  chart("unquoted", "defaultNamespace: $NS\nhelm: {valuesFrom: [{secretKeyRef: {name: values}}]}", "kind: ConfigMap\ndata: {a: *{{ .Values.password }} }"),
		"no-yaml":   chart("no-yaml", "defaultNamespace: $NS\nhelm: {valuesFrom: [{secretKeyRef: {name: broken, key: alias}}]}", ""),
		"no-map":    chart("no-map", "defaultNamespace: $NS\nhelm: {valuesFrom: [{secretKeyRef: {name: broken, key: text}}]}", ""),
		"no-base64": plain("no-base64", "defaultNamespace: $NS", "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {a: "+inJSON(x.awkward("not base64"))+"}}"),
		"no-text":   plain("no-text", "defaultNamespace: $NS", "{apiVersion: v1, kind: Secret, metadata: {name: b}, stringData: {a: ["+x.word("in a list")+"]}}"),
		"no-json": plain("no-json", "defaultNamespace: $NS", "{apiVersion: v1, kind: Secret, metadata: {name: c}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "+
			x.word("not JSON")+"}}"),
		"star": plain("star", "defaultNamespace: $NS", "apiVersion: v1\nkind: Secret\nmetadata: {name: d}\nstringData:\n  a: *"+x.word("after a star")+"\n"),
	}
	s.Apply(secret("$NS", "broken", map[string]string{"alias": "a: *" + x.word("an alias"), "text": x.word("a text")}))
	files = stage.Files{}
	for _, more := range bad {
		maps.Copy(files, more)
	}
	s.Commit(files)
	for name := range bad {
		s.AwaitBundle("shop-"+name, api.ErrApplied)
	}
	x.everywhere(agent, "shop-chart")
	x.run(diff + s.Git.Dir)
}
