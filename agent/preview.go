package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/agent/forecast"
	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
)

// Worktree is a repository's files, to be taken for its next commit.
type Worktree struct {
	Files fs.FS
	Repo  *api.GitRepo
	// Charts, if set, replaces the credentials that Repo names.
	Charts *chartsource.Access
	// OnHub says that a hub serves the repository, so that the sources of downstreamResources cannot be read here.
	OnHub bool
	// Progress, if set, is told of each step.
	Progress func(step string)
}

// Preview returns what an agent with this configuration would do if the tree were committed, once
// every workload has rolled out. It runs the agent's own loop on the stored records, with an executor
// that writes nothing. A pause of the whole repository is taken to be over.
func Preview(ctx context.Context, config Config, tree Worktree) (forecast.Forecast, error) {
	if tree.Files == nil || tree.Repo == nil || config.Hub != nil {
		return forecast.Forecast{}, errors.New("a preview needs the Worktree's Files and Repo, and no Hub")
	}
	config.Once = true
	config.Log = slog.New(slog.DiscardHandler)
	if tree.Progress == nil {
		tree.Progress = func(string) {}
	}
	a, err := newAgent(config, func(next http.RoundTripper) http.RoundTripper { return readOnly{next} })
	if err != nil {
		return forecast.Forecast{}, err
	}
	a.world = apply.NewWorld()
	a.scheduler = newScheduler()
	defer a.scheduler.queue.ShutDown()

	tree.Progress("reading the records")
	r, err := a.openRepository(ctx, tree.Repo.Name, nil, func() {})
	if err != nil {
		return forecast.Forecast{}, err
	}
	defer r.close()
	warnings, err := assignWorktree(ctx, r, tree)
	if err != nil {
		return forecast.Forecast{}, err
	}
	return forecast.Forecast{Warnings: warnings, Bundles: dryRun(ctx, r, tree.Progress)}, ctx.Err()
}

// readOnly lets nothing but reads and dry runs reach the server.
type readOnly struct{ next http.RoundTripper }

func (t readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		return nil, errors.New("a preview must not write; please report this as a bug")
	}
	return t.next.RoundTrip(request)
}

func assignWorktree(ctx context.Context, r *repository, tree Worktree) (warnings []string, err error) {
	a, repo := r.agent, tree.Repo.DeepCopy()
	if repo.Spec.Paused {
		repo.Spec.Paused = false
		warnings = []string{"the repository is paused; this is what happens once it is resumed"}
	}
	if repo.Spec.Verify != nil {
		repo.Spec.Verify = nil
		warnings = append(warnings, "the repository requires a signature; this is what happens once a trusted key has signed these files")
	}
	var s *source
	if tree.Charts != nil {
		s = newSource(repo, gitsource.Credentials{}, *tree.Charts, nil)
	} else {
		view := a.ownView(nil)
		defer view.Close()
		s = objectOrigin{a, repo.Name}.source(ctx, view, repo)
	}
	s.onHub = tree.OnHub
	if s.err != nil {
		warnings = append(warnings, "charts may be fetched without credentials: "+strings.ReplaceAll(s.err.Error(), "\n", "; ")+"; give your own with the --helm-* flags")
	}
	snapshot, err := poll.Scan(ctx, tree.Files, s.settings(), a.Limits.Bundle)
	if err == nil {
		err = snapshot.CheckEmpty(repo.Spec)
	}
	if err != nil {
		return nil, err
	}
	warnings = append(warnings, a.newPoller(r, api.GitRepoStatus{}).assignFrom(snapshot, s)...)
	general := len(warnings)
	for _, w := range r.workers {
		if options := w.assignment.Options; options != nil { // A hub raises this in its grants, which cannot be seen from here.
			options.ForceSyncGeneration = max(options.ForceSyncGeneration, w.state.Record.Options.ForceSyncGeneration)
			if tree.OnHub && len(options.DownstreamResources) > 0 {
				warnings = append(warnings, "bundle "+w.name+": its downstreamResources are on the hub, so they are taken to be as they were last copied")
			}
		}
	}
	slices.Sort(warnings[general:])
	return warnings, nil
}

// dryRun gives the workers turns until none has anything left to do. They take them one at a time and
// at first in the order of their names, so that the result is always the same.
func dryRun(ctx context.Context, r *repository, progress func(string)) (bundles []forecast.Bundle) {
	s, begun := r.agent.scheduler, map[string]bool{}
	for ctx.Err() == nil && s.queue.Len() > 0 {
		w, _ := s.queue.Get()
		if a, inbox := s.begin(w); a != nil {
			begun[w.name] = true
			progress(fmt.Sprintf("planning %s (%d/%d)", w.name, len(begun), len(r.workers)))
			wait := w.turn(ctx, a, inbox)
			w.executor.(*predictor).conclude(wait)
			w.endTurn(core.Reported{State: wait.Status.Status().State})
			s.end(w, core.Wait{Soon: wait.Soon, Until: wait.Until})
		}
		s.queue.Done(w)
	}
	for _, name := range slices.Sorted(maps.Keys(begun)) {
		w := r.workers[name]
		if b := w.executor.(*predictor).result; !b.Removed || w.store.file.Stored() || b.Err != nil {
			bundles = append(bundles, b)
		}
	}
	return withOneCreationOfEachNamespace(bundles)
}
