package hub

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
)

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// namespaceOf returns the namespace that holds all that a cluster's agent may see.
func namespaceOf(cluster key) string {
	readable := strings.Trim(notInLabel.ReplaceAllString(cluster.Name[:min(len(cluster.Name), 30)], "-"), "-")
	return "plumbline-cluster-" + readable + "-" + object.Digest([]byte(cluster.String()))[:12]
}

// agentRules let an agent read its grants, report on them, show that it is alive and renew its
// token. They say nothing of Clusters, so it cannot change what it is granted.
var agentRules = []rbacv1.PolicyRule{
	{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"bundledeployments"}, Verbs: []string{"get", "list", "watch"}},
	{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"bundledeployments/status"}, Verbs: []string{"update"}},
	{APIGroups: []string{coordinationv1.GroupName}, Resources: []string{"leases"}, ResourceNames: []string{join.Agent}, Verbs: []string{"patch"}},
	{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get", "list", "watch"}},
	{APIGroups: []string{""}, Resources: []string{"serviceaccounts/token"}, ResourceNames: []string{join.Agent}, Verbs: []string{"create"}},
}

// grantOf returns an account, and a Role and a binding that give it rules in some namespace.
func grantOf(account, role metav1.ObjectMeta, rules []rbacv1.PolicyRule) []client.Object {
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: account, AutomountServiceAccountToken: new(false)},
		&rbacv1.Role{ObjectMeta: role, Rules: rules},
		&rbacv1.RoleBinding{
			ObjectMeta: role,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
		},
	}
}

// accessOf returns a cluster's objects on the hub in the order of creation. The Lease comes last,
// so that it shows that the others exist.
func accessOf(cluster key) []client.Object {
	namespace := namespaceOf(cluster)
	labels := map[string]string{api.WorkspaceLabel: cluster.Namespace, api.ClusterLabel: object.LabelValue(cluster.Name)}
	agent := metav1.ObjectMeta{Namespace: namespace, Name: join.Agent}
	objects := append([]client.Object{&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: labels}}}, grantOf(agent, agent, agentRules)...)
	return append(objects, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: join.Agent, Labels: maps.Clone(labels)}})
}

func (h *Hub) createAll(ctx context.Context, objects []client.Object) error {
	for _, obj := range objects {
		if err := client.IgnoreAlreadyExists(h.client.Create(ctx, obj)); err != nil {
			return fmt.Errorf("creating %s: %w", client.ObjectKeyFromObject(obj), err)
		}
	}
	return nil
}

func (h *Hub) deleteAll(ctx context.Context, objects []client.Object) error {
	for _, obj := range slices.Backward(objects) {
		if err := client.IgnoreNotFound(h.client.Delete(ctx, obj)); err != nil {
			return fmt.Errorf("deleting %s: %w", client.ObjectKeyFromObject(obj), err)
		}
	}
	return nil
}

// sealedToken returns a token of an account, sealed to a public key.
func (h *Hub) sealedToken(ctx context.Context, account key, lifetime time.Duration, publicKey string) ([]byte, error) {
	const shortest = 10 * time.Minute // The API server refuses less.
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(max(lifetime, shortest).Seconds()))}}
	owner := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: account.Namespace, Name: account.Name}}
	if err := h.client.SubResource("token").Create(ctx, owner, request); err != nil {
		return nil, fmt.Errorf("requesting a token for %s: %w", account, err)
	}
	return join.Seal(request.Status.Token, publicKey)
}
