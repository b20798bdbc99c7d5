package agent

import (
	"cmp"
	"context"
	"fmt"

	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// defaultAccount is impersonated, as in Fleet, by every bundle that names no account, if it exists.
const defaultAccount = "fleet-default"

// accountFor returns the ServiceAccount to impersonate, or "" for the agent's own rights.
func (u *unit) accountFor(ctx context.Context, named string) (string, error) {
	ref := kube.Ref{APIVersion: "v1", Kind: kube.ServiceAccount.Kind, Namespace: u.repo.agent.Namespace, Name: cmp.Or(named, defaultAccount)}
	switch account, err := u.own.Named(ctx, ref); {
	case err != nil:
		return "", fmt.Errorf("%s: %w", ref, err)
	case account != nil:
		return ref.Name, nil
	case named != "":
		return "", fmt.Errorf("serviceAccount: %s does not exist; create it in the agent's namespace", ref)
	}
	return "", nil
}

// viewAs returns the bundle's view, which is a new one if the account has changed.
func (u *unit) viewAs(account string) (*kube.View, error) {
	if u.bundle != nil && u.account == account {
		return u.bundle.Cluster, nil
	}
	u.closeBundle()
	u.account = account
	return u.repo.agent.view(account, u.wake)
}

func (u *unit) closeBundle() {
	if u.bundle != nil {
		u.bundle.Cluster.Close()
		u.bundle = nil
	}
}
