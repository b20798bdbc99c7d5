package status

import (
	"context"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// Board keeps the status of a repository's bundles as BundleDeployments in the agent's own cluster.
// Each call reads through the caller's view, so the caller hears when its object is edited or deleted.
type Board struct{ Namespace, Repo, Cluster string }

// DeploymentKind is the kind of the objects on a Board.
const DeploymentKind = "BundleDeployment"

func (b Board) selector() string { return object.RepoLabel + "=" + object.LabelValue(b.Repo) }

// names returns the names that a bundle's object may have. The second serves when the bundle's own
// name is no object name, or when another repository has a bundle of that name.
func (b Board) names(bundle string) []string {
	unique := object.Digest([]byte(b.Repo + "/" + bundle))[:10]
	if len(validation.IsDNS1123Subdomain(bundle+"-"+unique)) > 0 {
		return []string{"bundle-" + unique}
	}
	return []string{bundle, bundle + "-" + unique}
}

func (b Board) find(ctx context.Context, view *kube.View, bundle string) (*object.Object, error) {
	for _, name := range b.names(bundle) {
		live, err := view.Own(ctx, Ref(DeploymentKind, b.Namespace, name), b.selector())
		if err != nil || live != nil && object.Text(live.Object, "spec", "bundle") == bundle {
			return live, err
		}
	}
	return nil, nil
}

// Published returns the status that each bundle has now.
func (b Board) Published(ctx context.Context, view *kube.View) (map[string]api.BundleDeploymentStatus, error) {
	objects, err := view.All(ctx, Ref(DeploymentKind, b.Namespace, ""), b.selector())
	if err != nil {
		return nil, err
	}
	published := map[string]api.BundleDeploymentStatus{}
	for _, obj := range objects {
		d, err := kube.Decode[api.BundleDeployment](obj)
		if err != nil {
			return nil, err
		}
		published[d.Spec.Bundle] = d.Status
	}
	return published, nil
}

// Publish writes a bundle's status if it has changed. The labels let other repositories depend on the bundle.
func (b Board) Publish(ctx context.Context, view *kube.View, bundle string, bundleLabels map[string]string, s api.BundleDeploymentStatus) error {
	wanted := api.BundleDeployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: DeploymentKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Labels: map[string]string{}},
		Spec:       api.BundleDeploymentSpec{Repo: b.Repo, Bundle: bundle, Cluster: b.Cluster},
	}
	maps.Copy(wanted.Labels, bundleLabels)
	maps.DeleteFunc(wanted.Labels, func(key, value string) bool {
		return len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) > 0
	})
	wanted.Labels[object.RepoLabel] = object.LabelValue(b.Repo)

	live, err := b.find(ctx, view, bundle)
	if err == nil && live == nil {
		live, err = b.create(ctx, view, wanted)
	}
	if err == nil {
		live, err = Change(ctx, view, object.Update, live, func(d *api.BundleDeployment) { d.Labels, d.Spec = wanted.Labels, wanted.Spec })
	}
	if err == nil {
		err = WriteDeployment(ctx, view, live, s)
	}
	if err != nil {
		return fmt.Errorf("writing the status of bundle %s: %w", bundle, err)
	}
	return nil
}

func (b Board) create(ctx context.Context, view *kube.View, wanted api.BundleDeployment) (created *object.Object, err error) {
	for _, wanted.Name = range b.names(wanted.Spec.Bundle) {
		obj, encodeErr := kube.Encode(&wanted)
		if encodeErr != nil {
			return nil, encodeErr
		}
		if created, err = view.Write(ctx, object.Write{Verb: object.Create, Object: obj}); !apierrors.IsAlreadyExists(err) {
			return created, err
		}
		if other, err := view.Get(ctx, object.RefOf(obj)); err != nil || other != nil && equalSpec(other, wanted.Spec) {
			return other, err
		}
	}
	return nil, err
}

func equalSpec(obj *object.Object, spec api.BundleDeploymentSpec) bool {
	return object.Text(obj.Object, "spec", "repo") == spec.Repo && object.Text(obj.Object, "spec", "bundle") == spec.Bundle
}

// Withdraw deletes a bundle's status.
func (b Board) Withdraw(ctx context.Context, view *kube.View, bundle string) error {
	live, err := b.find(ctx, view, bundle)
	if err != nil || live == nil {
		return err
	}
	return view.DeleteNamed(ctx, object.RefOf(live))
}

// Clear deletes the status of all the repository's bundles.
func (b Board) Clear(ctx context.Context, client *kube.Client) error {
	objects, err := client.List(ctx, Ref(DeploymentKind, b.Namespace, ""), b.selector())
	if kube.IsNotServed(err) {
		return nil
	}
	for i := range objects {
		err = errors.Join(err, client.DeleteNamed(ctx, object.RefOf(&objects[i])))
	}
	return err
}

// Others returns the bundles of all other repositories in the namespace.
func (b Board) Others(ctx context.Context, view *kube.View) ([]*api.BundleDeployment, error) {
	objects, err := view.All(ctx, Ref(DeploymentKind, b.Namespace, ""), object.RepoLabel+"!="+object.LabelValue(b.Repo))
	if err != nil {
		return nil, err
	}
	others := make([]*api.BundleDeployment, len(objects))
	for i, obj := range objects {
		if others[i], err = kube.Decode[api.BundleDeployment](obj); err != nil {
			return nil, err
		}
	}
	return others, nil
}
