package crash

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math/rand/v2"
)

func scenarios() []scenario {
	empty := files{}
	const owned = "deleteNamespace: true"
	stay, account := configMap("stay", ""), "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: old}}\n"
	added := configMap("added", "")
	move := func(from, to string) scenario {
		anchor := configMap("anchor", "")
		base := join(plain(from, stay+configMap("moved", "old: x")+configMap("same", "")), plain(to, anchor))
		return scenario{
			name: "move from " + from + " to " + to, base: base, giver: from,
			change:  join(plain(from, stay), plain(to, anchor+configMap("moved", "added: x")+configMap("same", "")+added)),
			sequels: map[sequel]files{drops: join(plain(from, stay), plain(to, anchor+configMap("moved", "")+configMap("same", ""))), reverts: base},
			sample:  map[sequel][]point{map[string]sequel{"a": reverts, "b": drops}[from]: {after("patch configmaps moved", 1)}},
		}
	}
	unpruned := plain("a", stay+configMap("old", "")+configMap("older", "")+account)
	large := plain("a", noise("one", 1)+noise("two", 2))
	return []scenario{
		{
			name: "install", change: plain("a", deployment+configMap("settings", "added: x")+added, owned, "namespaceLabels: {added: x}"),
			sequels: map[sequel]files{drops: plain("a", deployment+configMap("settings", ""), owned), reverts: empty},
			sample:  map[sequel][]point{drops: {after("patch configmaps added", 1)}},
		},
		{
			name: "install of a chart", change: chart("a", 2, owned),
			sequels: map[sequel]files{drops: chart("a", 3, owned), reverts: empty},
			sample:  map[sequel][]point{reverts: {after("create namespaces app", 1)}},
		},
		{
			name: "upgrade", base: chart("a", 1, ""), change: chart("a", 2, ""),
			sequels: map[sequel]files{drops: chart("a", 3, ""), reverts: chart("a", 1, "")},
			sample: map[sequel][]point{
				same:    {before("patch jobs migrate", 1), after("patch jobs notify", 1)},
				reverts: {after("patch jobs migrate", 1), after("create secrets web.v2", 1)},
			},
		},
		{
			name: "prune", base: unpruned, change: plain("a", stay),
			sequels: map[sequel]files{drops: plain("a", added), reverts: unpruned},
			sample:  map[sequel][]point{reverts: {after("delete configmaps old", 1)}},
		},
		move("a", "b"),
		move("b", "a"),
		{
			name: "renamed folder", giver: "a", base: plain("a", stay+configMap("moved", "old: x")), change: plain("b", stay+configMap("moved", "added: x")+added),
			sequels: map[sequel]files{drops: plain("b", stay+configMap("moved", "")), reverts: plain("a", stay+configMap("moved", "old: x"))},
		},
		{
			name: "renamed chart", giver: "b", base: chart("b", 2, ""), change: chart("a", 2, ""),
			sequels: map[sequel]files{drops: chart("a", 3, ""), reverts: chart("b", 2, "")},
		},
		{
			name: "takeover from Helm", prepare: (*site).installAsHelm, change: chart("a", 2, ""), allOrNothing: true,
			sequels: map[sequel]files{drops: chart("a", 3, ""), reverts: empty},
			sample:  map[sequel][]point{reverts: {after("patch secrets web", 1)}},
		},
		{
			name: "takeover from Fleet", prepare: (*site).installAsFleet, change: chart("a", 1, ""), allOrNothing: true,
			sequels: map[sequel]files{drops: chart("a", 3, ""), reverts: empty},
		},
		{
			name: "removal", base: chart("a", 1, ""), change: empty,
			sequels: map[sequel]files{reverts: chart("a", 1, "")},
			sample:  map[sequel][]point{reverts: {after("delete record a", 1)}},
		},
		{
			name: "split record", base: large, change: plain("a", noise("one", 1)+noise("two", 2)+added),
			sequels: map[sequel]files{reverts: large},
			sample:  map[sequel][]point{same: {before("delete part of record a", 2)}},
		},
	}
}

func join(trees ...files) files {
	all := files{}
	for _, tree := range trees {
		maps.Copy(all, tree)
	}
	return all
}

func plain(folder, manifests string, options ...string) files {
	text := "defaultNamespace: $NS-app\n"
	for _, option := range options {
		text += option + "\n"
	}
	return files{folder + "/fleet.yaml": text, folder + "/all.yaml": manifests}
}

func configMap(name, data string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {name: %[1]s, %s}}\n", name, data)
}

// noise is a ConfigMap that does not compress.
func noise(name string, seed byte) string {
	data := make([]byte, 480<<10)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // It cannot fail.
	return configMap(name, "noise: '"+base64.StdEncoding.EncodeToString(data)+"'")
}

const deployment = `---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "example.test/web:1"}]}}
`

// chart has a password that each render draws, and one that lookup keeps. Version 1 has an object
// and a field that the others lack. So has version 2, which also labels the namespace.
func chart(folder string, version int, option string) files {
	options := "defaultNamespace: $NS-app\nhelm: {releaseName: web, maxHistory: 2}\n" + option
	manifests := fmt.Sprintf(`{{- $drawn := print "drawn%d_" (randAlphaNum 12) }}
{{- $kept := dig "data" "kept" (print "kept_" (randAlphaNum 12) | b64enc) (lookup "v1" "Secret" .Release.Namespace "web") }}
apiVersion: v1
kind: Secret
metadata: {name: web}
data: {drawn: "{{ b64enc $drawn }}", kept: "{{ $kept }}"}
`, version)
	switch version {
	case 1:
		manifests += configMap("settings", "old: x") + configMap("old", "")
	case 2:
		manifests += configMap("settings", "added: x") + configMap("added", "")
		options += "\nnamespaceLabels: {added: x}"
	default:
		manifests += configMap("settings", "")
	}
	manifests += hook("migrate", "pre-install,pre-upgrade", "hook-succeeded", "") + hook("backup", "pre-delete", "hook-succeeded", "") +
		hook("notify", "post-install,post-upgrade", "before-hook-creation", "ttlSecondsAfterFinished: 0") +
		hook("farewell", "post-delete", "hook-succeeded", "")
	return files{
		folder + "/fleet.yaml": options, folder + "/templates/all.yaml": manifests,
		folder + "/Chart.yaml": fmt.Sprintf("{apiVersion: v2, name: web, version: 1.0.0, appVersion: v%d}", version),
	}
}

func hook(name, events, policy, spec string) string {
	return fmt.Sprintf(`---
apiVersion: batch/v1
kind: Job
metadata:
  name: %s
  annotations: {helm.sh/hook: %q, helm.sh/hook-delete-policy: %s}
spec:
  %s
  template: {spec: {restartPolicy: Never, containers: [{name: job, image: "example.test/job:1", args: ["{{ $drawn }}"]}]}}
`, name, events, policy, spec)
}
