package ui

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/ui/feed"
)

// reviewTime is how long an open page relies on an access review. With the wait for the stream's
// next beat, and the API server's own cache of tokens, a withdrawal takes less than a minute.
const reviewTime = 20 * time.Second

// may asks the API server whether the visitor has a right to one of Plumbline's resources.
// The review goes with the visitor's token, so it checks that too, and the server needs no right for it.
func (v *visit) may(ctx context.Context, verb, resource, namespace, name string) (bool, error) {
	review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: api.GroupVersion.Group, Resource: resource, Namespace: namespace, Name: name},
	}}
	err := v.client.Create(ctx, &review)
	return err == nil && review.Status.Allowed, err
}

// rights returns what the visitor may list in the namespace of the page. After an error it returns nothing.
func (v *visit) rights(ctx context.Context) (feed.Rights, error) {
	if time.Since(v.reviewed) < reviewTime {
		return v.granted, nil
	}
	asked := time.Now()
	var rights feed.Rights
	for _, right := range []struct {
		resource string
		allowed  *bool
	}{{"gitrepos", &rights.Repos}, {"bundles", &rights.Bundles}, {"clusters", &rights.Clusters}, {"bundledeployments", &rights.Deployments}} {
		var err error
		if *right.allowed, err = v.may(ctx, "list", right.resource, v.namespace, ""); err != nil {
			return feed.Rights{}, err
		}
		if !rights.Repos {
			break // No page opens without that one.
		}
	}
	v.granted, v.reviewed = rights, asked
	clear(v.allowed)
	return rights, nil
}
