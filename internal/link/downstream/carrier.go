package downstream

import (
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// A carrier is the Secret, in a cluster's namespace on the hub, that holds one copy for one bundle. Its data is
// the source's, so whatever fits there fits here.

// carriedAnnotation holds the rest of the Copy.
const carriedAnnotation = "plumbline.dev/copy"

// CarrierName returns the name of the carrier of a bundle's resource.
func CarrierName(bundle string, r api.DownstreamResource) string {
	return "copy-" + object.Digest(fmt.Appendln(nil, bundle, r.Kind, r.Name))
}

// Carrier returns the copy's carrier for a deployment.
func (c *Copy) Carrier(d *api.BundleDeployment) *corev1.Secret {
	rest := *c
	rest.Data = nil
	text, _ := json.Marshal(rest) // It is plain data.
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: CarrierName(d.Spec.Bundle, api.DownstreamResource(c.Resource())),
			Annotations:     map[string]string{carriedAnnotation: string(text)},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: api.GroupVersion.String(), Kind: "BundleDeployment", Name: d.Name, UID: d.UID}},
		},
		Data: c.Data,
	}
}

// Carried returns the copy in a carrier, or nil unless it is the one that was granted.
func Carried(carrier *corev1.Secret, granted api.GrantedCopy) *Copy {
	c := &Copy{}
	if json.Unmarshal([]byte(carrier.Annotations[carriedAnnotation]), c) != nil {
		return nil
	}
	if c.Data = carrier.Data; c.Granted() != granted {
		return nil
	}
	return c
}
