package hub

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
)

// collecting is how long an agent that has spent its token in time may take to collect its credentials.
const collecting = 5 * time.Minute

func (h *Hub) addRegistrations(mgr manager.Manager) error {
	return newController(mgr, "registrations", h.Concurrency).For(&api.ClusterRegistration{}).Complete(reconciler(h.register))
}

// invitationOf returns the account of a join token, and its one right: to patch its own registration.
func invitationOf(r *api.ClusterRegistration) []client.Object {
	name := "plumbline-join-" + object.Digest([]byte(r.UID))
	owned := []metav1.OwnerReference{{APIVersion: api.GroupVersion.String(), Kind: "ClusterRegistration", Name: r.Name, UID: r.UID}}
	return grantOf(
		metav1.ObjectMeta{Namespace: namespaceOf(key{Namespace: r.Namespace, Name: r.Spec.Cluster}), Name: name},
		metav1.ObjectMeta{Namespace: r.Namespace, Name: name, OwnerReferences: owned},
		[]rbacv1.PolicyRule{{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"clusterregistrations"}, ResourceNames: []string{r.Name}, Verbs: []string{"patch"}}})
}

func (h *Hub) register(ctx context.Context, k key) (time.Duration, error) {
	// Answering ends earlier credentials, so it must never be done twice because the cache is behind.
	r := &api.ClusterRegistration{}
	if err := h.server.Get(ctx, k, r); err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	clusterKey, cluster := key{Namespace: r.Namespace, Name: r.Spec.Cluster}, &api.Cluster{}
	if err := client.IgnoreNotFound(h.server.Get(ctx, clusterKey, cluster)); err != nil {
		return 0, err
	}
	end := r.Spec.Expires.Time
	if limit := r.CreationTimestamp.Add(join.MaxLifetime); end.After(limit) {
		end = limit
	}
	if r.Status.AgentToken != nil {
		end = end.Add(collecting)
	}
	if time.Now().After(end) || cluster.UID == "" || cluster.DeletionTimestamp != nil {
		return 0, h.revoke(ctx, r)
	}
	if cluster.Status.Namespace == "" {
		return 5 * gather, nil
	}

	s, invitation := r.Status, invitationOf(r)
	var err error
	switch s.Namespace = namespaceOf(clusterKey); {
	case s.JoinToken == nil:
		if err = h.createAll(ctx, invitation); err == nil {
			s.JoinToken, err = h.sealedToken(ctx, client.ObjectKeyFromObject(invitation[0]), time.Until(end)+collecting, r.Spec.InviterKey)
		}
	case r.Spec.AgentKey != "" && s.AgentToken == nil:
		// A token is bound to its account's UID, so a new account shuts out whoever joined before.
		account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: join.Agent}}
		if err = client.IgnoreNotFound(h.client.Delete(ctx, account)); err == nil {
			err = h.createAll(ctx, accessOf(clusterKey))
		}
		if err == nil {
			s.AgentToken, err = h.sealedToken(ctx, key{Namespace: s.Namespace, Name: join.Agent}, join.CredentialLifetime, r.Spec.AgentKey)
			h.Log.Info("a cluster has joined", "cluster", clusterKey.String())
		}
	}
	if err != nil {
		return 0, err
	}
	return until(end), setStatus(ctx, h, r, &r.Status, s)
}

func (h *Hub) revoke(ctx context.Context, r *api.ClusterRegistration) error {
	return h.deleteAll(ctx, append([]client.Object{r}, invitationOf(r)...))
}
