package helm

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// Lookups notes whether each lookup found anything, by LookupKey. Those in Hidden find nothing.
type Lookups struct {
	Hidden []string
	Found  map[string]bool
}

// LookupKey names what a lookup asks for.
func LookupKey(kind, namespace, name string) string { return kind + "/" + namespace + "/" + name }

// lookupIn answers a worker's lookup calls, so that the credentials stay in this process.
func lookupIn(cluster *rest.Config, crds []manifest.Object, lookedUp *manifest.LookedUp, lookups Lookups) func(context.Context, []string) ([]byte, error) {
	return func(ctx context.Context, question []string) ([]byte, error) {
		if cluster == nil || len(question) != 4 {
			return nil, errors.New("lookup is not available")
		}
		found, err := lookupAfterCRDs(ctx, cluster, crds, schema.FromAPIVersionAndKind(question[0], question[1]), question[2], question[3])
		if err != nil {
			return nil, err
		}
		if question[1] == "Secret" {
			lookedUp.Asked = true
			lookedUp.Values = append(lookedUp.Values, secretValues(found)...)
		}
		key := LookupKey(question[1], question[2], question[3])
		if slices.Contains(lookups.Hidden, key) {
			clear(found)
		}
		lookups.Found[key] = len(found) > 0
		return json.Marshal(found)
	}
}

// lookup returns an object, a list if the name is empty, or an empty map if there is no such thing.
// Helm's own function takes no context, and logs its arguments, which may be secret values.
func lookup(ctx context.Context, cluster *rest.Config, kind schema.GroupVersionKind, namespace, name string) (map[string]any, error) {
	apis, err := discovery.NewDiscoveryClientForConfig(cluster)
	if err != nil {
		return nil, err
	}
	served, err := apis.ServerResourcesForGroupVersionWithContext(ctx, kind.GroupVersion().String())
	if err != nil {
		return nil, fmt.Errorf("cannot read the API %s: %w", kind.GroupVersion(), err)
	}
	i := slices.IndexFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind && !strings.Contains(r.Name, "/") })
	if i < 0 {
		return map[string]any{}, nil
	}
	resource := served.APIResources[i]
	if !resource.Namespaced {
		namespace = ""
	}
	client, err := dynamic.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	objects := client.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(namespace)
	var found runtime.Unstructured
	if name == "" {
		found, err = objects.List(ctx, metav1.ListOptions{})
	} else {
		found, err = objects.Get(ctx, name, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err):
		return map[string]any{}, nil
	case err != nil:
		return nil, err
	}
	return found.UnstructuredContent(), nil
}

// secretValues returns the values in a Secret or in a list of them.
func secretValues(found map[string]any) redact.Values {
	values := redact.OfSecret(found)
	items, _ := found["items"].([]any)
	for _, item := range items {
		secret, _ := item.(map[string]any)
		values = append(values, redact.OfSecret(secret)...)
	}
	return values
}
