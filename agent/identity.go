package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync/atomic"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
)

// defaultAccount is impersonated, as in Fleet, by every bundle that names no account, if it exists.
const defaultAccount = "fleet-default"

var errNoAccount = errors.New("this agent requires a ServiceAccount; set serviceAccount on the GitRepo or with --service-account, or create " +
	defaultAccount + " in the agent's namespace")

// binding holds the accounts that a repository is given from outside git. Unlike a want, they count
// at once: for a bundle that cannot be read, for one that is being removed, and while git is away.
type binding struct {
	// bound maps a bundle, or everyBundle, to its account. "" means that the GitRepo names none.
	bound atomic.Pointer[map[string]string]
	// self is the agent's own user name, once it has been asked for.
	self atomic.Pointer[string]
	// needsDefault is set once a bundle has run as defaultAccount, so that deleting that account widens
	// no bundle's rights, not even a new one's. Naming an account on the GitRepo ends it.
	needsDefault atomic.Bool
}

const everyBundle = ""

// bind takes over a GitRepo's account.
func (r *repository) bind(account string) { r.rebind(map[string]string{everyBundle: account}) }

// bindGrants takes over the account in each bundle's grant.
func (r *repository) bindGrants(deployments []upstream.Deployment) {
	accounts := make(map[string]string, len(deployments))
	for _, d := range deployments {
		accounts[d.Spec.Bundle] = d.Spec.Grant.Source.ServiceAccount
	}
	r.rebind(accounts)
}

func (r *repository) rebind(accounts map[string]string) {
	before := r.bound.Swap(&accounts)
	if before != nil && maps.Equal(*before, accounts) {
		return
	}
	r.update(func() {
		for name, u := range r.units {
			old, wasKnown := accountIn(before, name)
			if now, known := accountIn(&accounts, name); u.assigned && known && (now != old || !wasKnown) {
				r.wakeLocked(u, false)
			}
		}
	})
}

func accountIn(accounts *map[string]string, bundle string) (account string, known bool) {
	if accounts != nil {
		if account, known = (*accounts)[bundle]; !known {
			account, known = (*accounts)[everyBundle]
		}
	}
	return account, known
}

// accountFor returns the ServiceAccount to impersonate, or "" for the agent's own rights. named is
// the one in the bundle's options, which counts only if the GitRepo names none and no policy forbids it.
func (u *unit) accountFor(ctx context.Context, named string) (string, error) {
	a, w := u.repo.agent, u.handling
	bound, known := accountIn(u.repo.bound.Load(), u.name)
	if bound != named && (bound != "" || known && a.RequireServiceAccount) {
		// The record decides while the hub is away, so it never holds an account that was overruled.
		u.Record.Options.ServiceAccount, u.unsaved = bound, true
		if bound == "" && named != defaultAccount && w != nil && w.deployment != nil {
			return "", fmt.Errorf("serviceAccount: this agent does not let a fleet.yaml choose its account; set %s on the GitRepo instead", named)
		}
		named = bound
	}
	ref := object.Ref{APIVersion: "v1", Kind: object.ServiceAccount.Kind, Namespace: a.Namespace, Name: cmp.Or(named, defaultAccount)}
	if w != nil && w.removed && u.Record.Empty() && !u.holdsObjects() {
		return ref.Name, nil // Nothing was deployed, so no account is needed to let the bundle go.
	}
	account, err := u.own.Named(ctx, ref)
	if err != nil {
		return "", fmt.Errorf("%s: %w", ref, err)
	}
	switch {
	case bound != "":
		u.repo.needsDefault.Store(false)
	case account != nil && named == "":
		u.repo.needsDefault.Store(true)
	}
	needsDefault := u.repo.needsDefault.Load()
	if u.Record.DefaultAccount != needsDefault {
		u.Record.DefaultAccount = needsDefault
		u.unsaved = true
	}
	switch {
	case account != nil:
		return ref.Name, u.repo.refuseOwnAccount(ctx, ref)
	case named != "":
		return "", fmt.Errorf("serviceAccount: %s does not exist; create it in the agent's namespace", ref)
	case a.RequireServiceAccount:
		return "", errNoAccount
	case needsDefault:
		return "", fmt.Errorf("%s bounded this repository, and no longer exists; create it again, or set serviceAccount on the GitRepo", ref)
	}
	return "", nil
}

// refuseOwnAccount keeps a bundle from meeting the policy with the very rights that it is to be kept from.
func (r *repository) refuseOwnAccount(ctx context.Context, account object.Ref) error {
	if !r.agent.RequireServiceAccount {
		return nil
	}
	if r.self.Load() == nil {
		// A review stores nothing. As a dry run, it is allowed in a preview too.
		question := object.Ref{APIVersion: "authentication.k8s.io/v1", Kind: "SelfSubjectReview"}.Empty()
		answer, err := r.agent.client.DryRun(ctx, object.Write{Verb: object.Create, Object: question})
		if err != nil {
			return fmt.Errorf("asking the cluster for the agent's own name: %w", err)
		}
		r.self.Store(new(object.Text(answer.Object, "status", "userInfo", "username")))
	}
	if *r.self.Load() == "system:serviceaccount:"+account.Namespace+":"+account.Name {
		return fmt.Errorf("serviceAccount: %s is the agent's own, and this agent requires another", account)
	}
	return nil
}

// viewAs returns the bundle's view, which is a new one if the account has changed.
func (u *unit) viewAs(account string) (*kube.View, error) {
	if u.bundle != nil && u.account == account {
		return u.bundle.Cluster, nil
	}
	u.closeBundle()
	if u.account != account { // What the last account was refused, this one may be allowed.
		u.retries.render.hasten()
		u.retries.deploy.hasten()
		u.retries.correct.hasten()
		u.retries.prune.hasten()
	}
	u.account = account
	return u.repo.agent.view(account, u.wake)
}

func (u *unit) closeBundle() {
	if u.bundle != nil {
		u.bundle.Cluster.Close()
		u.bundle = nil
	}
}
