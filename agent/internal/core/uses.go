package core

import (
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// references maps each field of a pod spec that names a ConfigMap or a Secret to that kind.
var references = map[string]string{
	"configMap": "ConfigMap", "configMapRef": "ConfigMap", "configMapKeyRef": "ConfigMap",
	"secret": "Secret", "secretRef": "Secret", "secretKeyRef": "Secret", "imagePullSecrets": "Secret",
	"nodePublishSecretRef": "Secret", "azureFile": "Secret",
}

// ConfigOf returns the ConfigMaps and Secrets that the pod templates in an object use. A pod spec
// is recognised by its containers, so custom workloads count too.
func ConfigOf(obj *object.Object) (used []object.ID) {
	if ref := object.RefOf(obj); ref.Namespace == "" || ref.Is(object.Secret) || ref.Is(object.ConfigMap) {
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
				if name := object.Text(v, key); inPod && name != "" && references[field] != "" {
					used = append(used, object.ID{Kind: references[field], Namespace: obj.GetNamespace(), Name: name})
				}
			}
			for name, member := range v {
				walk(member, name, inPod || v["containers"] != nil)
			}
		}
	}
	walk(obj.Object["spec"], "spec", false)
	return union(used)
}
