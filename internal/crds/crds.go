// Package crds holds the definitions of Plumbline's custom resources, and installs them.
package crds

import (
	"context"
	"embed"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

//go:embed *.yaml
var files embed.FS

// revisionAnnotation rises with each change to a definition, so that an old agent never replaces a newer one.
const revisionAnnotation = "plumbline.dev/revision"

// Ensure installs or upgrades the definitions of the named resources, and returns once they are
// served. Any number of processes may call it at once. Without the right to read definitions, it
// trusts whoever installed them.
func Ensure(ctx context.Context, client *kube.Client, resources ...string) error {
	for _, resource := range resources {
		if err := ensure(ctx, client, resource); err != nil {
			return fmt.Errorf("installing the definition of %s: %w", resource, err)
		}
	}
	return nil
}

func ensure(ctx context.Context, client *kube.Client, resource string) error {
	text, err := files.ReadFile(v1alpha1.GroupVersion.Group + "_" + resource + ".yaml")
	if err != nil {
		return err
	}
	wanted := &object.Object{}
	if err := yaml.Unmarshal(text, &wanted.Object); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		live, err := client.Get(ctx, object.RefOf(wanted))
		switch {
		case apierrors.IsForbidden(err):
			return true, nil
		case err != nil:
			return false, err
		case live == nil || revision(live) < revision(wanted):
			_, err = client.Write(ctx, object.Write{Verb: object.Apply, Object: wanted})
			if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) {
				err = nil
			}
			return false, err
		case !health.Holds(live, "Established"):
			return false, nil
		}
		_, err = client.Resource(ctx, v1alpha1.GroupVersion.WithKind(object.Defines(wanted).Kind))
		if kube.IsNotServed(err) {
			return false, nil
		}
		return true, err
	})
}

func revision(crd *object.Object) int {
	n, _ := strconv.Atoi(crd.GetAnnotations()[revisionAnnotation]) // A definition without one is the oldest.
	return n
}
