package apply

import (
	"context"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// envOf lets a render see the cluster, with the bundle's rights.
func envOf(a access, source Source) bundle.Env {
	config := rest.CopyConfig(a.view.Config())
	config.Timeout = time.Minute
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return copyReads{source.copies, next} })
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return confinedReads{a.cluster.Confinement, next} })
	return bundle.Env{
		RESTConfig: config, Charts: source.Charts,
		Capabilities: func(ctx context.Context) (bundle.Capabilities, error) {
			apis, err := a.view.Discover(ctx) // Anew for each render, because the bundle before may have brought a definition.
			return bundle.Capabilities(apis), err
		},
		// These objects stay watched, so a change to one brings a turn with new inputs.
		Keys: func(ctx context.Context, name string) (map[string][]byte, bool, error) {
			return SecretData(ctx, a.own, a.Facts.Self.Namespace, name) // Like credentials, keys are not the bundle's to read.
		},
		Values: func(ctx context.Context, kind, namespace, name string) (map[string][]byte, bool, error) {
			if err := a.cluster.Confinement.allows(namespace); err != nil {
				return nil, false, err
			}
			if c := source.copies.find(kind, namespace, name); c != nil {
				return c.Data, true, nil
			}
			if kind == object.Secret.Kind {
				return SecretData(ctx, a.view, namespace, name)
			}
			return configMapData(ctx, a.view, namespace, name)
		},
	}
}

// SecretData returns the data of a Secret, which stays watched, or false if there is none.
func SecretData(ctx context.Context, view *kube.View, namespace, name string) (map[string][]byte, bool, error) {
	obj, err := view.Named(ctx, object.SecretRef(namespace, name))
	if err != nil || obj == nil {
		return nil, false, err
	}
	secret, err := kube.Decode[corev1.Secret](obj)
	if err != nil {
		return nil, false, err
	}
	return secret.Data, true, nil
}

func configMapData(ctx context.Context, view *kube.View, namespace, name string) (map[string][]byte, bool, error) {
	obj, err := view.Named(ctx, object.Ref{APIVersion: "v1", Kind: object.ConfigMap.Kind, Namespace: namespace, Name: name})
	if err != nil || obj == nil {
		return nil, false, err
	}
	configMap, err := kube.Decode[corev1.ConfigMap](obj)
	if err != nil {
		return nil, false, err
	}
	data := map[string][]byte{}
	for key, value := range configMap.BinaryData {
		data[key] = value
	}
	for key, value := range configMap.Data {
		data[key] = []byte(value)
	}
	return data, true, nil
}

// identify adds to the digest of a bundle's sources what its chart has asked about the cluster. The APIs then stay watched.
func identify(ctx context.Context, a access, sources string) ([]core.Event, error) {
	var apis kube.APIs
	if core.AskedAboutCluster(a.State) {
		var err error
		if apis, err = a.view.APIs(ctx); err != nil {
			return nil, &core.ClusterError{Err: err}
		}
	}
	return []core.Event{core.Identify(a.State, sources, bundle.Capabilities(apis))}, nil
}
