package release

import (
	"context"
	"fmt"

	helm "helm.sh/helm/v4/pkg/release/v1"

	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// Helm 4 upgrades from a revision, and rolls back to one, by the method that the revision names.
// Server-side, it would conflict with Plumbline over each field that it changes, and leave behind
// each that it drops. So every revision of a release that Plumbline keeps says client-side.

// AppliesServerSide reports whether Helm would use a server-side apply for a revision.
func AppliesServerSide(release *helm.Release) bool {
	return release.ApplyMethod == string(helm.ApplyMethodServerSideApply)
}

// appliesServerSide asks only the newest revision, because that is the last to be rewritten.
func (h History) appliesServerSide() bool {
	if len(h) == 0 {
		return false
	}
	newest, err := h[len(h)-1].Release()
	return err != nil || AppliesServerSide(newest)
}

// ShareFields has Helm apply every revision of a release client-side, and changes nothing else.
func ShareFields(ctx context.Context, client *kube.Client, name Name) error {
	history, err := Read(ctx, client, name)
	for _, r := range history {
		if err := rewrite(ctx, client, r, r.Status); err != nil {
			return fmt.Errorf("%s, revision %d: %w", name, r.Number, err)
		}
	}
	return err
}
