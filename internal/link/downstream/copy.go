package downstream

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// Copy is what the clusters get of one Secret or ConfigMap. It is never changed. Its JSON is stored data: hubs and
// agents compare its digest, so a new field must be left out when it is empty.
type Copy struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Namespace and UID are the source's.
	Namespace   string            `json:"namespace,omitempty"`
	UID         types.UID         `json:"uid,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Type        corev1.SecretType `json:"type,omitempty"`
	// Binary lists the keys of Data that are a ConfigMap's binaryData.
	Binary []string          `json:"binary,omitempty"`
	Data   map[string][]byte `json:"data,omitempty"`
}

// Reader returns an object, or nil if it does not exist.
type Reader func(context.Context, object.Ref) (*object.Object, error)

// Read returns the copy of an object in a GitRepo's namespace. It reads nothing that the GitRepo does not allow.
// neighbours are the GitRepos of that namespace.
func Read(ctx context.Context, repo *api.GitRepo, neighbours []api.GitRepo, r bundle.Resource, read Reader) (*Copy, error) {
	if err := check(repo, neighbours, r); err != nil {
		return nil, err
	}
	ref := object.Ref{APIVersion: "v1", Kind: r.Kind, Namespace: repo.Namespace, Name: r.Name}
	source, err := read(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", ref, err)
	}
	if source == nil {
		return nil, fmt.Errorf("%s does not exist; create it, or take it out of fleet.yaml", ref)
	}
	c, err := Of(source)
	if err == nil && isBoundToCluster(c.Type) {
		return nil, fmt.Errorf("%s has the type %s, which is never copied", ref, c.Type)
	}
	return c, err
}

// Of returns the copy of a Secret or a ConfigMap.
func Of(source *object.Object) (*Copy, error) {
	c := &Copy{
		Kind: source.GetKind(), Name: source.GetName(), Namespace: source.GetNamespace(), UID: source.GetUID(),
		Labels: withoutMarks(source.GetLabels()), Annotations: withoutMarks(source.GetAnnotations()),
	}
	if c.Kind == object.Secret.Kind {
		secret, err := kube.Decode[corev1.Secret](source)
		if err != nil {
			return nil, err
		}
		c.Type, c.Data = secret.Type, secret.Data
		return c, nil
	}
	configMap, err := kube.Decode[corev1.ConfigMap](source)
	if err != nil {
		return nil, err
	}
	c.Binary, c.Data = slices.Sorted(maps.Keys(configMap.BinaryData)), map[string][]byte{}
	maps.Copy(c.Data, configMap.BinaryData)
	for key, value := range configMap.Data {
		c.Data[key] = []byte(value)
	}
	return c, nil
}

// marks begin the labels and annotations by which a tool manages the source. On a copy they would claim it for that
// tool. kubectl's also repeats the values.
var marks = []string{
	"plumbline.dev/", "kubectl.kubernetes.io/", "app.kubernetes.io/managed-by", "app.kubernetes.io/instance", "helm.sh/", "meta.helm.sh/",
	"fleet.cattle.io/", "objectset.rio.cattle.io/", "argocd.argoproj.io/tracking-id", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/",
	"kapp.k14s.io/", "reconcile.external-secrets.io/",
}

func withoutMarks(all map[string]string) map[string]string {
	maps.DeleteFunc(all, func(key, _ string) bool {
		return slices.ContainsFunc(marks, func(mark string) bool { return strings.HasPrefix(key, mark) })
	})
	return all
}

// Resource returns the entry of downstreamResources that the copy is for.
func (c *Copy) Resource() bundle.Resource { return bundle.Resource{Kind: c.Kind, Name: c.Name} }

// Granted returns the copy as a grant names it.
func (c *Copy) Granted() api.GrantedCopy {
	text, _ := json.Marshal(c) // It is plain data.
	return api.GrantedCopy{DownstreamResource: api.DownstreamResource(c.Resource()), Version: object.Digest(text)}
}

// In returns the object to apply in a namespace. It is never immutable, so that it can follow a source which is replaced.
func (c *Copy) In(namespace string) (*object.Object, error) {
	kind := metav1.TypeMeta{APIVersion: "v1", Kind: c.Kind}
	meta := metav1.ObjectMeta{Namespace: namespace, Name: c.Name, Labels: c.Labels, Annotations: c.Annotations}
	if c.Kind == object.Secret.Kind {
		return kube.Encode(&corev1.Secret{TypeMeta: kind, ObjectMeta: meta, Type: c.Type, Data: c.Data})
	}
	configMap := &corev1.ConfigMap{TypeMeta: kind, ObjectMeta: meta, Data: map[string]string{}, BinaryData: map[string][]byte{}}
	for key, value := range c.Data {
		if slices.Contains(c.Binary, key) {
			configMap.BinaryData[key] = value
		} else {
			configMap.Data[key] = string(value)
		}
	}
	return kube.Encode(configMap)
}
