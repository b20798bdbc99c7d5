package apply

import (
	"slices"

	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// references maps each field of a pod spec that names a ConfigMap or a Secret to that kind.
var references = map[string]string{
	"configMap": "ConfigMap", "configMapRef": "ConfigMap", "configMapKeyRef": "ConfigMap",
	"secret": "Secret", "secretRef": "Secret", "secretKeyRef": "Secret", "imagePullSecrets": "Secret",
	"nodePublishSecretRef": "Secret", "azureFile": "Secret",
}

// configOf returns the ConfigMaps and Secrets that the pod templates in an object use. A pod spec
// is recognised by its containers, so custom workloads count too.
func configOf(object *kube.Object) (used []kube.ID) {
	if ref := kube.RefOf(object); ref.Namespace == "" || ref.Is(kube.Secret) || ref.Is(kube.ConfigMap) {
		return nil
	}
	var walk func(v any, field string, inPod bool)
	walk = func(v any, field string, inPod bool) {
		switch v := v.(type) {
		case []any:
			for _, item := range v {
				walk(item, field, inPod)
			}
		case map[string]any:
			for _, key := range []string{"name", "secretName"} {
				if name := kube.Text(v, key); inPod && name != "" && references[field] != "" {
					used = append(used, kube.ID{Kind: references[field], Namespace: object.GetNamespace(), Name: name})
				}
			}
			for name, member := range v {
				walk(member, name, inPod || v["containers"] != nil)
			}
		}
	}
	walk(object.Object["spec"], "spec", false)
	return sortedIDs(used)
}

func sortedIDs(ids []kube.ID) []kube.ID {
	slices.SortFunc(ids, kube.ID.Compare)
	return slices.Compact(ids)
}

// userOf returns a workload whose pods may still be started from a template that names config.
func userOf(config kube.ID, neighbours []Neighbour) (workload kube.ID, found bool) {
	for _, n := range neighbours {
		for id, entry := range n.Inventory {
			if !slices.Contains(entry.Uses, config) || found && workload.Compare(id) < 0 {
				continue
			}
			// A workload that is moving to another bundle, or whose update failed, still has its old template.
			if entry.Retired && wantedBy(neighbours, id) != "" || !entry.Retired && (n.Rolling[id] || !n.Settled) {
				workload, found = id, true
			}
		}
	}
	return workload, found
}
