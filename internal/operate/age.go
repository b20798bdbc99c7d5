package operate

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
)

// readAge returns the age of a repository's verdicts. Unless its own heartbeats are recent, that takes the
// namespace's other GitRepos, which may hold newer ones. unseen is set if the user may not list those.
func readAge(ctx context.Context, c client.Reader, repo *api.GitRepo) (age heartbeat.Age, unseen bool, err error) {
	repos := []*api.GitRepo{repo}
	if age = heartbeat.Read(repos, time.Now())[repo.Name]; !age.IsStale() && repo.Status.Shard == "" {
		return age, false, nil
	}
	var list api.GitRepoList
	if err := c.List(ctx, &list, client.InNamespace(repo.Namespace)); apierrors.IsForbidden(err) {
		return age, true, nil
	} else if err != nil {
		return age, false, fmt.Errorf("reading the heartbeats in namespace %s: %w", repo.Namespace, err)
	}
	for i := range list.Items {
		repos = append(repos, &list.Items[i])
	}
	return heartbeat.Read(repos, time.Now())[repo.Name], false, nil
}

// withAge keeps a rollout that nobody follows from counting as ended. A watch then waits for its hub or agent to return.
func (p Progress) withAge(ctx context.Context, c client.Reader, repo *api.GitRepo) (Progress, error) {
	age, unseen, err := readAge(ctx, c, repo)
	switch {
	case err != nil:
		return p, err
	case age.IsStale():
		detail := fmt.Sprintf("stale, last known as %s: %s", p.Phase, age.Message())
		if unseen {
			detail += "; another GitRepo may hold a newer heartbeat, but you may not list them"
		}
		p.Phase = api.Progressing
		p.Steps = []Step{{Target: Target{Kind: Repo, Namespace: repo.Namespace, Name: repo.Name}, Phase: p.Phase, Detail: detail}}
	case age.Sender == heartbeat.Once:
		for i := range p.Steps {
			p.Steps[i].Detail += "; " + age.Message()
		}
	}
	return p, nil
}
