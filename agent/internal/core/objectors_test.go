package core

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

func TestWhatMayLiftARefusal(t *testing.T) {
	const (
		admission = "apiVersion: " + AdmissionGroup + "/v1, kind: "
		onClaims  = `[{apiGroups: [""], resources: [persistentvolumeclaims]}]`
	)
	texts := map[string]string{
		"limit":        "apiVersion: v1, kind: LimitRange, metadata: {name: a, namespace: shop}",
		"distantLimit": "apiVersion: v1, kind: LimitRange, metadata: {name: a, namespace: other}",
		"space":        "apiVersion: v1, kind: Namespace, metadata: {name: shop}",
		"distantSpace": "apiVersion: v1, kind: Namespace, metadata: {name: other}",
		"class":        "apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: a}",
		"role":         "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}",
		"config":       "apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}",
		"workload":     "apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: shop}",
		"service":      "apiVersion: v1, kind: Service, metadata: {name: guard, namespace: shop}",
		"webhook": admission + "ValidatingWebhookConfiguration, metadata: {name: a}, " +
			"webhooks: [{clientConfig: {service: {namespace: shop, name: guard}}, rules: " + onClaims + "}]",
		"idleWebhook": admission + `MutatingWebhookConfiguration, metadata: {name: b}, webhooks: [{rules: [{apiGroups: [apps], resources: ["*"]}]}]`,
		"policy":      admission + "ValidatingAdmissionPolicy, metadata: {name: a}, spec: {paramKind: {kind: ConfigMap}, matchConstraints: {resourceRules: " + onClaims + "}}",
		"binding":     admission + "ValidatingAdmissionPolicyBinding, metadata: {name: b}, spec: {policyName: a, paramRef: {name: settings}}",
	}
	objects := map[string]*object.Object{}
	for name, text := range texts {
		objects[name] = &object.Object{}
		if err := yaml.Unmarshal([]byte("{"+text+"}"), &objects[name].Object); err != nil {
			t.Fatal(err)
		}
	}
	for name, c := range map[string]struct {
		objection                        diff.Objection
		guards, changed, unchanged, want string
	}{
		"what admission consults":            {diff.Denied, "", "limit space class config workload", "", "limit space class"},
		"nothing that it does not":           {diff.Denied, "idleWebhook", "distantLimit distantSpace role config idleWebhook", "limit", ""},
		"a policy, its binding and settings": {diff.Denied, "policy binding", "policy binding config workload", "", "policy binding config"},
		"a dead webhook's configuration":     {diff.Unanswered, "webhook", "webhook", "", "webhook"},
		"its backend":                        {diff.Unanswered, "webhook idleWebhook", "config workload idleWebhook", "webhook", "config workload"},
		"a backend that registers itself":    {diff.Unanswered, "webhook", "workload", "service", "workload"},
		"nothing for another's webhook":      {diff.Unanswered, "webhook", "limit class config workload", "", ""},
		"a denying webhook's new version":    {diff.Denied, "webhook", "config workload", "webhook", "config workload"},
		"nothing for its old version":        {diff.Denied, "webhook", "config", "webhook workload", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := Refusal{Ref: refOf("PersistentVolumeClaim/data"), Resource: schema.GroupResource{Resource: "persistentvolumeclaims"}, Objection: c.objection}
			for _, guard := range strings.Fields(c.guards) {
				r.Guards = append(r.Guards, objects[guard])
			}
			var steps []diff.Step
			for action, list := range map[diff.Action]string{diff.Update: c.changed, diff.Unchanged: c.unchanged} {
				for _, item := range strings.Fields(list) {
					steps = append(steps, diff.Step{Item: diff.Item{Desired: objects[item], Live: objects[item]}, Action: action})
				}
			}
			var want []object.Ref
			for _, item := range strings.Fields(c.want) {
				want = append(want, object.RefOf(objects[item]))
			}
			if got := r.LiftedBy(steps); !slices.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}
