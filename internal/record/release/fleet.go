package release

import (
	"context"
	"fmt"
	"slices"
	"strings"

	helm "helm.sh/helm/v4/pkg/release/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

const (
	fleetSetAnnotation    = "objectset.rio.cattle.io/id"
	fleetBundleAnnotation = "fleet.cattle.io/bundle-id"
	fleetAgentAnnotation  = "fleet.cattle.io/agent-namespace"
	fleetCopyLabel        = "fleet.cattle.io/bundledeployment"
	fleetAgent            = "fleet-agent"
)

// FromFleet reports whether Fleet installed the release.
func FromFleet(release *helm.Release) bool { return FleetBundle(release) != "" }

// FleetBundle returns the bundle for which Fleet installed the release, or "".
func FleetBundle(release *helm.Release) string {
	return release.Chart.Metadata.Annotations[fleetBundleAnnotation]
}

// MarkedByFleet reports whether Fleet deployed the object.
func MarkedByFleet(obj *object.Object) bool {
	annotations := obj.GetAnnotations()
	return annotations[fleetSetAnnotation] != "" && annotations[nameAnnotation] != ""
}

// CopiedByFleet reports whether Fleet made the object from downstreamResources. No release lists such a copy.
func CopiedByFleet(obj *object.Object) bool { return obj.GetLabels()[fleetCopyLabel] != "" }

// CheckFleetStopped returns an error while Fleet's agent runs, or if that cannot be told. release
// is nil when only an object shows that Fleet was here.
func CheckFleetStopped(ctx context.Context, client *kube.Client, release *helm.Release) error {
	namespaces := []string{"cattle-fleet-system", "cattle-fleet-local-system", "fleet-system"}
	if release != nil {
		annotations := release.Chart.Metadata.Annotations
		if strings.HasPrefix(annotations[fleetBundleAnnotation], fleetAgent) {
			return fmt.Errorf("%s is Fleet's own agent, and is never taken over", Name{release.Namespace, release.Name})
		}
		if own := annotations[fleetAgentAnnotation]; own != "" && !slices.Contains(namespaces, own) {
			namespaces = append(namespaces, own)
		}
	}
	for _, namespace := range namespaces {
		for _, kind := range []string{"Deployment", "StatefulSet"} {
			ref := object.Ref{APIVersion: "apps/v1", Kind: kind, Namespace: namespace, Name: fleetAgent}
			agent, err := client.Get(ctx, ref)
			switch {
			case apierrors.IsForbidden(err):
				return fmt.Errorf("cannot tell whether Fleet's agent still runs; allow the agent to get %s: %w", ref, err)
			case err != nil:
				return fmt.Errorf("cannot tell whether Fleet's agent still runs: %w", err)
			case agent != nil && slices.ContainsFunc([]string{"spec", "status"}, func(part string) bool {
				replicas, _ := object.At(agent.Object, part, "replicas").(int64)
				return replicas > 0
			}):
				return fmt.Errorf("cannot take over while Fleet's agent still runs (%s), because it would fight over the objects or uninstall them; scale it to 0 first", ref)
			}
		}
	}
	return nil
}
