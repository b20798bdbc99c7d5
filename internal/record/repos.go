package record

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// Repos returns the names of the repositories that have records in a namespace.
func Repos(ctx context.Context, client *kube.Client, namespace string) (names []string, err error) {
	objects, err := client.List(ctx, object.SecretRef(namespace, ""), repoLabel)
	if err != nil {
		return nil, fmt.Errorf("listing the records: %w", err)
	}
	secrets := map[string]*corev1.Secret{}
	for i := range objects {
		if secrets[objects[i].GetName()], err = kube.Decode[corev1.Secret](&objects[i]); err != nil {
			return nil, err
		}
	}
	for _, secret := range secrets {
		// The label holds the name, unless that is too long. Then only the record does.
		owner := object.Owner{Namespace: namespace, Repo: secret.Labels[repoLabel], Bundle: secret.Annotations[bundleAnnotation]}
		if secret.Name != headName(owner) {
			loaded := New(client, owner)
			if loaded.open(secret, secrets); loaded.Err != nil {
				continue
			}
			owner.Repo = loaded.Record.Repo
		}
		names = append(names, owner.Repo)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
