package agent

import (
	"fmt"
	"reflect"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// maxHooks bounds the hooks that a status names.
const maxHooks = 20

// askToCorrect hands the workers the corrections that people have asked for, and wakes those that have a new one.
func (r *repository) askToCorrect(corrections map[request.Deployment][]api.ActionRequest) {
	s := r.agent.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, w := range r.workers {
		if asked := corrections[request.Deployment{Bundle: name}]; !reflect.DeepEqual(asked, w.corrections) {
			w.corrections = asked
			s.wake(w, false)
		}
	}
}

// relayedCorrections returns the corrections that a hub has passed on.
func relayedCorrections(deployments []upstream.Deployment) map[request.Deployment][]api.ActionRequest {
	corrections := map[request.Deployment][]api.ActionRequest{}
	for _, d := range deployments {
		if grant.Check(d.Spec.Grant) == grant.Compatible {
			corrections[request.Deployment{Bundle: d.Spec.Bundle}] = request.Relayed(d.BundleDeployment)
		}
	}
	return corrections
}

// operable returns a bundle's status with what an operator needs in order to correct or sync it.
func (w *worker) operable(b status.Bundle) api.BundleDeploymentStatus {
	s, r := b.Status(), &w.state.Record
	s.Edits = status.EditsOf(b.Findings, w.store.file.Salt()).Listed(s.ModifiedStatus)
	s.Corrections = r.Corrections[max(0, len(r.Corrections)-request.MaxCorrections):]
	hooks := core.SyncHooks(r)
	for i, id := range hooks {
		if i == maxHooks {
			s.Hooks = append(s.Hooks, fmt.Sprintf("%d more", len(hooks)-maxHooks))
			break
		}
		s.Hooks = append(s.Hooks, b.Sensitive.Name(id.String()))
	}
	return s
}
