package access

import (
	"fmt"
	"maps"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/faults/stage"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// lookupTemplate builds values from one Secret, from a list of them and from a hook into a ConfigMap.
// The Secret's user name is the ConfigMap's name, and its switch is the value of "plain".
const lookupTemplate = `{{- $db := (lookup "v1" "Secret" .Release.Namespace "db").data }}
apiVersion: v1
kind: ConfigMap
metadata: {name: postgres}
data:
  value: {{ printf "postgres://web:%s@db" (b64dec $db.password) | toJson }}
  auth: {{ printf "web:%s" (b64dec $db.password) | b64enc }}
  {{ repeat 240 "k" }}: {{ repeat 250 "v" }}{{ b64dec $db.token }}
  key-{{ b64dec $db.token }}: text
  listed: {{ range (lookup "v1" "Secret" "$HOME-listed" "").items }}{{ b64dec .data.a }}{{ end }}
  hook: pin-HOOK
  plain: "true"
---
{apiVersion: v1, kind: Secret, metadata: {name: hook, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}, stringData: {a: HOOK}}
`

func lookupsStayHidden(s *stage.Stage) {
	x := newSearch(s)
	const once, diff = "agent --once --log-level=debug --name=shop --repo=$URL", "diff --name=shop "
	rotate := func(round string) (password string) {
		password = x.awkward("password " + round)
		s.Apply(secret("$NS", "db", map[string]string{"user": "postgres", "tls": "true", "password": password, "token": x.word("token " + round)}))
		return password
	}
	first := rotate("1")
	s.Must(s.Person.EnsureNamespace(s.Context(), s.Home+"-listed"))
	s.Apply(secret("$HOME-listed", "any", map[string]string{"a": x.word("listed")}))
	template := strings.ReplaceAll(lookupTemplate, "HOOK", x.word("hook"))
	files := chart("chart", "defaultNamespace: $NS", template)
	s.Commit(files)
	s.Must(stage.Contains(x.run(diff+s.Git.Dir+" -o json"), "postgres"))
	x.run(once)
	x.holds(s.Kubectl("get configmap -n $NS postgres -o json"), "password 1", "token 1", "listed", "hook")

	// Each of these passes is a new process, which judges from the record.
	drifts := func(line, shown string) {
		s.Helper()
		x.run(line)
		s.AwaitBundle("shop-chart", api.Modified, "configmap.v1 "+s.NS+"/postgres modified", `"value":"(hidden)"`, shown)
		x.stored()
	}
	s.Edit("$NS", "postgres", "by hand")
	drifts(once, `"plain":"true"`)
	x.run(diff + s.Git.Dir)

	// A record without its secret values, whose Secret has changed since. Neither git nor the
	// record tells the old password, and the render that looks for it deploys nothing.
	rotate("2")
	forgetSecrets(s, "shop-chart")
	x.run(diff + s.Git.Dir)
	x.run(once + "-gone")
	x.stored()
	drifts(once, `"plain":"true"`)
	s.Must(stage.Same(s.Value("$NS", "postgres"), "by hand"))

	// The value from before the rotation comes back in a place where git has none.
	files = chart("chart", "defaultNamespace: $NS", template+"# again\n")
	maps.Copy(files, chart("fails", "defaultNamespace: $NS", `{{ fail (toJson (lookup "v1" "Secret" .Release.Namespace "db").data) }}`))
	s.Commit(files)
	x.run(diff + s.Git.Dir)
	agent := x.startAgent("--repo="+s.URL, "--name=shop")
	s.AwaitBundle("shop-fails", api.ErrApplied, "(hidden)")
	s.AwaitBundle("shop-chart", api.Ready)
	s.Cluster.MustKubectl(s, "patch", "configmap/postgres", "-n", s.NS, "-p", fmt.Sprintf(`{"data": {"plain": %s}}`, inJSON("x"+first)))
	s.AwaitBundle("shop-chart", api.Modified, "plain")
	x.everywhere(agent, "shop-chart", "shop-fails")
}

// copiesStayHidden has values of a rendered Secret and of a looked-up one in other objects, which a
// webhook quotes when they are created and corrected.
func copiesStayHidden(s *stage.Stage, webhook *tattler) {
	x := newSearch(s)
	const options = "defaultNamespace: $NS\ncorrectDrift: {enabled: true}"
	s.Apply(secret("$NS", "db", map[string]string{"password": x.word("looked up")}))
	files := chart("chart", options, `{{- $password := (lookup "v1" "Secret" .Release.Namespace "db").data.password | b64dec }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: "copy-{{ $password }}"}, data: {value: "-p{{ $password }}"}}`)
	inGit := x.word("in git")
	maps.Copy(files, plain("plain", options, secret("$NS", "own", map[string]string{"password": inGit})+"\n---\n"+stage.ConfigMap("$NS", "copy", "user:"+inGit)))
	s.Commit(files)
	x.Must(stage.Contains(x.run("diff --name=shop -o json "+s.Git.Dir), "copy-(hidden)"))

	refused := func(cause func()) {
		s.Helper()
		said, allow := webhook.refuse(s.NS + "/copy")
		cause()
		s.AwaitBundle("shop-chart", api.ErrApplied, tattled)
		s.AwaitBundle("shop-plain", api.ErrApplied, tattled)
		x.holds(said.String(), "looked up", "in git")
		x.stored()
		allow()
	}
	const once = "agent --once --log-level=debug --name=shop --repo=$URL"
	refused(func() { x.run(once) })
	x.run(once)
	s.Edit("$NS", "copy", "by hand")
	s.Edit("$NS", "copy-"+x.markers["looked up"], "by hand")
	refused(func() { x.run(once) })
	x.Must(stage.Contains(x.run(once), "correcting drift", "copy-(hidden)"))
	x.stored()
}

func forgetSecrets(s *stage.Stage, bundle string) {
	s.Helper()
	loaded, err := record.Load(s.Context(), s.Person, object.Owner{Namespace: s.Home, Repo: "shop", Bundle: bundle})
	s.Must(err)
	s.Must(stage.Same(loaded.Record.Secrets != nil, true))
	loaded.Record.Secrets = nil
	s.Must(loaded.File.Save(s.Context(), loaded.Record))
}
