package agent

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

// source is a GitRepo, with what it takes to read it.
type source struct {
	repo   *api.GitRepo
	remote gitsource.Remote
	charts chartsource.Access
	// signers holds the public keys of spec.verify.
	signers map[string][]byte
	// onHub is set in a preview of a repository that a hub serves.
	onHub bool
	// err says why the remote cannot be used, such as a missing Secret.
	err error
}

func (s *source) settings() poll.Settings {
	return poll.Settings{Name: s.repo.Name, Labels: s.repo.Labels, Spec: s.repo.Spec, Credentials: s.remote.Credentials, Signers: s.signers}
}

// same reports whether one commit gives the same assignments from other.
func (s *source) same(other *source) bool {
	return equality.Semantic.DeepEqual(s.repo.Spec, other.repo.Spec) && maps.Equal(s.repo.Labels, other.repo.Labels) &&
		reflect.DeepEqual(s.charts, other.charts)
}

func newSource(repo *api.GitRepo, credentials gitsource.Credentials, charts chartsource.Access, err error) *source {
	repo = repo.DeepCopy()
	request.Remove(repo, request.IsCorrection) // A correction is no reason to fetch or to assign again.
	spec := repo.Spec
	charts = grant.ChartAccess(spec, credentials, charts)
	return &source{repo: repo, charts: charts, err: err, remote: grant.Remote(spec, credentials)}
}

// trusting sets the keys whose signatures count, and returns s.
func (s *source) trusting(signers map[string][]byte) *source {
	s.signers = signers
	return s
}

// equal reports whether polling other would be no different.
func (s *source) equal(other *source) bool {
	return s.same(other) && (s.err == nil) == (other.err == nil) && reflect.DeepEqual(s.remote, other.remote) &&
		reflect.DeepEqual(s.signers, other.signers)
}

// readSecrets reads the Secrets that a GitRepo names, which stay watched.
func (a *agent) readSecrets(ctx context.Context, view *kube.View, repo string, spec api.GitRepoSpec) (grant.Secrets, error) {
	var read []object.ID
	secrets, err := grant.ReadSecrets(spec, a.Namespace, true, func(name string) (map[string][]byte, bool, error) {
		read = append(read, object.SecretRef(a.Namespace, name).ID())
		return apply.SecretData(ctx, view, a.Namespace, name)
	})
	a.mu.Lock()
	defer a.mu.Unlock()
	a.credentials[repo] = read
	return secrets, err
}

// allCredentials returns the Secrets without which the agent could not reach its hub or a repository.
func (a *agent) allCredentials() []object.ID {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := slices.Concat(slices.Collect(maps.Values(a.credentials))...)
	return append(all, upstream.SecretStore{Namespace: a.Namespace}.Ref().ID())
}

// forget drops all that the agent holds for a repository which it no longer serves.
func (a *agent) forget(repo string) {
	a.scheduler.forget(repo)
	a.Metrics.Forget(repo)
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.credentials, repo)
}
