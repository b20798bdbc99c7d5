package join

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	klabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/delay"
)

// MaxLifetime bounds how long an invitation stays open.
const MaxLifetime = 24 * time.Hour

// Invite creates a Cluster unless it exists, and returns a token with which one agent can join as
// that cluster. Joining ends the access of any agent that joined before. Labels decide what a cluster
// runs, so Invite changes none once an agent has joined.
func Invite(ctx context.Context, c client.Client, namespace, name string, labels map[string]string, lifetime time.Duration) (Token, error) {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		cluster := &api.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		_, err := controllerutil.CreateOrUpdate(ctx, c, cluster, func() error {
			if cluster.DeletionTimestamp != nil {
				return errors.New("it is still being removed; try again in a moment")
			}
			wanted := klabels.Merge(cluster.Labels, labels)
			if hasJoined(cluster) && !klabels.Equals(wanted, cluster.Labels) {
				return fmt.Errorf("it has joined already, with the labels %q, which decide what it runs; choose another name for a new cluster, "+
					"leave out --label for a new token, or change the labels with 'kubectl label'", klabels.Set(cluster.Labels))
			}
			cluster.Labels = wanted
			return nil
		})
		return err
	})
	if err != nil {
		return Token{}, fmt.Errorf("cluster %s/%s: %w", namespace, name, err)
	}

	key := NewKey()
	registration := &api.ClusterRegistration{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: name[:min(len(name), 40)] + "-"},
		Spec:       api.ClusterRegistrationSpec{Cluster: name, Expires: metav1.NewTime(time.Now().Add(lifetime)), InviterKey: key.Public()},
	}
	if err := c.Create(ctx, registration); err != nil {
		return Token{}, fmt.Errorf("inviting cluster %s: %w", name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err = delay.Backoff{First: 100 * time.Millisecond, Limit: 2 * time.Second}.Until(ctx, func(ctx context.Context) (bool, error) {
		err := c.Get(ctx, client.ObjectKeyFromObject(registration), registration)
		return registration.Status.JoinToken != nil, err
	})
	if err != nil {
		return Token{}, fmt.Errorf("no hub has answered the invitation; check that 'plumbline hub' runs, and read its log: %w", err)
	}
	bearer, err := key.Open(registration.Status.JoinToken)
	return Token{Namespace: namespace, Name: registration.Name, Bearer: bearer}, err
}

func hasJoined(cluster *api.Cluster) bool {
	return cluster.Status.Agent.LastSeen != nil || meta.IsStatusConditionTrue(cluster.Status.Conditions, api.ConditionOnline)
}
