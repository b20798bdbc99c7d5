package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// WarningEvents returns the core events of type Warning in a namespace.
func (c *Client) WarningEvents(ctx context.Context, namespace string) ([]object.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	events, _, err := c.listAll(ctx, object.Ref{APIVersion: "v1", Kind: "Event", Namespace: namespace}, metav1.ListOptions{FieldSelector: "type=Warning"})
	return events, err
}
