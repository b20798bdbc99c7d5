package diff

import (
	"context"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

const gizmos = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gizmos.plumbline-test.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: plumbline-test.k8s.io
  scope: Cluster
  names: {plural: gizmos, kind: Gizmo}
  versions:
    - {name: v1, served: true, storage: true, subresources: {}, schema: {openAPIV3Schema: {type: object, properties: {status: {type: string}}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gizmos}
rules: [{apiGroups: [plumbline-test.k8s.io], resources: [gizmos], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gizmos}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gizmos}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: gizmos}]
`

func TestAShapeFollowsADefinitionThatMayNotBeRead(t *testing.T) {
	_, err := plane.KubectlWithInput(t.Context(), gizmos, "apply", "-f", "-")
	must(t, err)
	config := plane.Config(controlplane.Agent)
	config.QPS, config.Impersonate.UserName = -1, "gizmos"
	client, err := kube.NewClient(config)
	must(t, err)
	view := kube.NewCache(client, kube.CacheOptions{Selector: labels.Everything(), Watch: true}).View(func() {})
	defer view.Close()
	ref := object.Ref{APIVersion: "plumbline-test.k8s.io/v1", Kind: "Gizmo", Name: "g"}
	await := func(statusIsData bool) {
		t.Helper()
		must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			_, unwatched := view.Live(ctx, ref)
			s, err := view.Shape(ctx, ref.GVK())
			return unwatched == nil && err == nil && s.Digest() != "" && s.StatusIsData() == statusIsData, nil
		}))
	}
	await(true)
	if builtIn, err := view.IsBuiltIn(t.Context(), ref.GVK()); builtIn || err != nil {
		t.Errorf("a custom kind under k8s.io: built in is %t, %v", builtIn, err)
	}
	_, err = plane.KubectlWithInput(t.Context(), strings.Replace(gizmos, "subresources: {}", "subresources: {status: {}}", 1), "apply", "-f", "-")
	must(t, err)
	await(false)
}
