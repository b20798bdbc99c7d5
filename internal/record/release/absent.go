package release

import (
	"context"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// Absent reports whether a recent census of Secrets found no revision of the release. False means that it has to be read.
func Absent(ctx context.Context, client *kube.Client, name Name) bool {
	return client.Unused(ctx, object.Secret.WithVersion("v1"), "sh.helm.release.v1."+name.Name+".")
}
