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

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/agent/forecast"
	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Worktree is a repository's files, to be taken for its next commit.
type Worktree struct {
	Files fs.FS
	Repo  *api.GitRepo
	// Charts, if set, replaces the credentials that Repo names.
	Charts *chartsource.Access
	// Progress, if set, is told of each step.
	Progress func(step string)
}

// Preview returns what an agent with this configuration would do if the tree were committed, once
// every workload has rolled out. It runs the agent's own units on the stored records, and stops
// each before its first write. A pause of the whole repository is taken to be over.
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
	tree.Progress("reading the records")
	r, warnings, err := a.rehearse(ctx, tree)
	if err != nil {
		return forecast.Forecast{}, err
	}
	defer r.close()
	var units []*rehearsal
	for _, name := range slices.Sorted(maps.Keys(r.units)) {
		u := &rehearsal{unit: r.units[name], result: forecast.Bundle{Name: name, Removed: r.units[name].want.removed}}
		// A dependency in this repository is taken to become ready.
		r.tell(u.unit, u.want, func(f *facts) { f.Busy, f.State = false, api.Ready })
		units = append(units, u)
	}
	each := func(step string, do func(*rehearsal) error) {
		for i, u := range units {
			if u.result.Err == nil {
				tree.Progress(fmt.Sprintf("%s %s (%d/%d)", step, u.name, i+1, len(units)))
				u.result.Err = do(u)
			}
		}
	}
	each("rendering", func(u *rehearsal) error { return u.renderWant(ctx) })
	coming := arrivalsOf(units)
	for _, u := range units {
		if kube.IsNotServed(u.result.Err) {
			u.result.Err = u.placeAmong(ctx, coming)
		}
	}
	each("planning", func(u *rehearsal) error { return u.plan(ctx, coming) })
	tree.Progress("looking for what left git")
	pruneAll(ctx, units)

	result := forecast.Forecast{Warnings: warnings}
	dropSharedNamespaces(units)
	for _, u := range units {
		if u.result.Changes = append(u.result.Changes, u.lastHooks...); !u.result.Removed || u.File.Stored() || u.result.Err != nil {
			u.conceal(ctx)
			result.Bundles = append(result.Bundles, u.result)
		}
	}
	return result, ctx.Err()
}

// readOnly lets nothing but reads and dry runs reach the server.
type readOnly struct{ next http.RoundTripper }

func (t readOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		return nil, errors.New("a preview must not write; please report this as a bug")
	}
	return t.next.RoundTrip(request)
}

// rehearse returns a repository whose units have their records and their wants, and never take a turn.
func (a *agent) rehearse(ctx context.Context, tree Worktree) (_ *repository, warnings []string, err error) {
	repo := tree.Repo.DeepCopy()
	if repo.Spec.Paused {
		repo.Spec.Paused, warnings = false, []string{"the repository is paused; this is what happens once it is resumed"}
	}
	ended, end := context.WithCancel(ctx)
	end()
	r, err := a.loadRepository(ctx, ended, repo.Name)
	if err != nil {
		return nil, nil, err
	}
	r.bind(repo.Spec.ServiceAccount)

	view, err := a.view("", nil)
	if err != nil {
		return nil, nil, err
	}
	defer view.Close()
	var s *source
	if tree.Charts != nil {
		s = newSource(repo, gitsource.Credentials{}, *tree.Charts, nil)
	} else if s = (objectOrigin{namespace: a.Namespace}).source(ctx, view, repo); s.err != nil {
		warnings = append(warnings, "charts may be fetched without credentials: "+s.err.Error())
	}
	scan, err := poll.Scan(ctx, tree.Files, s.settings(), a.Limits.Bundle)
	if err != nil {
		return r, warnings, err
	}
	if err := scan.CheckEmpty(repo.Spec); err != nil {
		return r, append(warnings, scan.Warnings...), err
	}
	return r, append(warnings, a.newPoller(r, api.GitRepoStatus{}).assignFrom(scan, s)...), nil
}

// rehearsal takes a unit through the steps of its turn, each for all bundles before the next.
type rehearsal struct {
	*unit
	result forecast.Bundle
	// due is the render to apply, if any, and lastHooks run after the pruning.
	due       *render
	lastHooks []forecast.Change
}

func (u *rehearsal) renderWant(ctx context.Context) (err error) {
	w := u.want
	if u.handling, u.result.Warnings = w, slices.Clone(w.warnings); w.deployment != nil {
		// A hub raises this in its grants, which cannot be seen from here.
		w.deployment.Options.ForceSyncGeneration = max(w.deployment.Options.ForceSyncGeneration, u.Record.Options.ForceSyncGeneration)
	}
	if err := u.prepare(ctx, w, false); err != nil {
		return err
	}
	if u.Record.Notice != "" {
		u.result.Warnings = append(u.result.Warnings, u.Record.Notice)
	}
	if op := u.Record.Operation; op != nil && op.Sealed {
		u.bundle.Complete(op)
	}
	if doubt := u.doubtAbout(w); doubt != nil {
		u.result.Removed = false
		return doubt
	}
	if w.removed {
		u.rendered(w, map[object.ID]bool{})
		return nil
	}
	t := &turn{want: w}
	due, err := u.pending(ctx, t)
	if t.Failure = err; errors.Is(err, errDependencies) {
		u.explainByDependencies(ctx, t)
	} else if err == nil {
		u.due = due
		u.rendered(w, u.wants(due))
	}
	return t.Failure
}

// arrivals is what the bundles bring for each other. The agent retries a bundle once that is there.
type arrivals struct {
	definitions map[schema.GroupKind]*object.Object
	namespaces  map[string]bool
}

func arrivalsOf(units []*rehearsal) arrivals {
	a := arrivals{map[schema.GroupKind]*object.Object{}, map[string]bool{}}
	for _, u := range units {
		if u.due == nil || u.Record.Options.Paused {
			continue
		}
		if options := u.Record.Options; options.CreateNamespace {
			a.namespaces[options.Namespace] = true
		}
		for _, d := range u.due.op.Desired {
			if d.Ref.Is(object.Namespace) {
				a.namespaces[d.Ref.Name] = true
			} else if d.Ref.Is(object.CRD) {
				if definition, err := record.Decode(d.Manifest); err == nil {
					a.definitions[object.Defines(definition)] = definition
				}
			}
		}
	}
	return a
}

func (a arrivals) serve(ref object.Ref) bool {
	return a.namespaces[ref.Namespace] || a.definitions[ref.GVK().GroupKind()] != nil
}

// placeAmong finishes a render whose kinds other bundles define, by lending it their definitions for that time.
func (u *rehearsal) placeAmong(ctx context.Context, coming arrivals) error {
	r := u.render
	if r == nil || r.Rendered == nil {
		return u.result.Err
	}
	lent := map[object.ID]bool{}
	for _, definition := range coming.definitions {
		lent[object.RefOf(definition).ID()] = true
		r.Objects = append(r.Objects, manifest.Object{Unstructured: definition.DeepCopy()})
	}
	if err := u.complete(ctx, u.want, r); err != nil {
		return err
	}
	r.op.Desired = slices.DeleteFunc(r.op.Desired, func(d apply.Desired) bool { return lent[d.Ref.ID()] })
	u.due = r
	u.rendered(u.want, u.wants(r))
	return nil
}

// plan decides as update and remove do.
func (u *rehearsal) plan(ctx context.Context, coming arrivals) (err error) {
	w, options := u.want, u.Record.Options
	if w.removed {
		return u.planRemoval(ctx)
	}
	if u.due != nil && u.changesNothing(w, u.due.op) {
		u.bundle.Complete(u.due.op)
		u.due = nil
	}
	t := &turn{want: w}
	if u.due == nil && !options.Paused && u.Record.Rejected == nil {
		if u.findings, _ = u.bundle.Inspect(ctx, nil); u.bundle.Reclaim(u.findings) {
			if u.due, err = u.pending(ctx, t); err != nil {
				return err
			}
		}
	}
	switch {
	case w.cycle != nil:
		return w.cycle
	case u.due != nil && options.Paused:
		u.result.Warnings = append(u.result.Warnings, "its fleet.yaml pauses it, which holds back its changes")
		return nil
	case u.due != nil && !u.dependenciesMet(ctx, t) && t.Failure != nil:
		return t.Failure
	case u.due != nil:
		err = u.planRender(ctx, coming)
	case u.Record.Rejected != nil:
		return apply.Rejection(u.Record.Rejected)
	default:
		err = u.planDrift(ctx)
	}
	if err != nil || options.Paused || !u.Record.Installed {
		return err
	}
	decoration, err := u.bundle.PreviewNamespace(ctx)
	u.result.Changes = append(decoration, u.result.Changes...)
	return err
}

func (u *rehearsal) planRender(ctx context.Context, coming arrivals) (err error) {
	op := u.due.op
	u.result.Warnings = append(u.result.Warnings, op.Warnings...)
	if op.Release != nil {
		if err := u.bundle.ClaimRelease(*op.Release); err != nil {
			return err
		}
	}
	if in := u.due.inheritance; in != nil {
		if _, err := u.bundle.TakeOver(ctx, in, op); err != nil {
			return err
		}
	}
	if err := u.refuseEmpty(u.due); err != nil {
		return err
	}
	var findings status.Findings
	if u.bundle.Comparer.Strict {
		findings, _ = u.bundle.Inspect(ctx, nil)
	}
	u.applying = op
	u.result.Changes, err = u.bundle.Preview(ctx, op, coming.serve)
	withAdditions(u.result.Changes, findings)
	return err
}

// planDrift is for a bundle that would not be applied.
func (u *rehearsal) planDrift(ctx context.Context) error {
	findings, _ := u.bundle.Inspect(ctx, u.findings)
	if err := findings.Err(); err != nil {
		return err
	}
	options := u.Record.Options
	var corrected []object.ID
	for _, id := range slices.SortedFunc(maps.Keys(findings), object.ID.Compare) {
		f := findings[id]
		c := forecast.Change{Ref: f.Ref, Action: forecast.LeaveAlone, Source: u.Record.Inventory[id].Source}
		switch {
		case !f.Modified():
		case options.CorrectDrift.Enabled && !options.Paused && (f.Live == nil || f.Live.GetDeletionTimestamp() == nil):
			corrected = append(corrected, id)
			continue
		case f.Missing:
			c.Action, c.Reason = forecast.LeaveDrift, "it is missing"
		default:
			c.Action, c.Fields = forecast.LeaveDrift, f.Drift.Fields
		}
		u.result.Changes = append(u.result.Changes, c)
	}
	if len(corrected) == 0 {
		return nil
	}
	changes, err := u.bundle.PreviewCorrection(ctx, corrected)
	for i := range changes {
		changes[i].Reason = "correctDrift undoes its drift"
	}
	withAdditions(changes, findings)
	u.result.Changes = append(u.result.Changes, changes...)
	return err
}

// withAdditions names the fields that diff.strict removes. A step knows only those of git.
func withAdditions(changes []forecast.Change, findings status.Findings) {
	for i, c := range changes {
		for _, field := range findings[c.Ref.ID()].Drift.Fields {
			named := slices.ContainsFunc(c.Fields, func(other diff.Field) bool { return other.Path == field.Path })
			if c.Action == forecast.Update && field.Desired == "" && !named {
				changes[i].Fields = append(changes[i].Fields, field)
			}
		}
	}
}

func (u *rehearsal) planRemoval(ctx context.Context) (err error) {
	options := &u.Record.Options
	options.KeepResources = options.KeepResources || u.want.keepResources
	if !u.leftGit() && !u.want.deliberate && u.holdsObjects() && !options.KeepResources && u.repositoryIsEmpty() {
		return errEmptyRepository
	}
	u.result.Changes, u.lastHooks, err = u.bundle.PreviewRemoval(ctx)
	return err
}

// pruneAll decides about what left git, for as long as one decision clears the way for another.
func pruneAll(ctx context.Context, units []*rehearsal) {
	taken := map[object.ID]bool{}
	for _, u := range units {
		for _, c := range u.result.Changes {
			taken[c.Ref.ID()] = taken[c.Ref.ID()] || c.Action == forecast.HandOver
		}
	}
	for again := true; again; {
		again = false
		for _, u := range units {
			u.repo.tell(u.unit, u.want, func(f *facts) {
				if f.Settled = u.result.Err == nil && (u.due == nil || !u.Record.Options.Paused); f.Settled {
					f.Inventory = maps.Clone(u.Record.Inventory)
				}
			})
		}
		for _, u := range units {
			if u.result.Err != nil || u.Record.Options.Paused && !u.want.removed {
				continue
			}
			// What is still in the inventory is decided anew.
			u.result.Changes = slices.DeleteFunc(u.result.Changes, func(c forecast.Change) bool {
				return (c.Action == forecast.Keep || c.Action == forecast.Wait) && u.Record.Inventory[c.Ref.ID()].Retired
			})
			before := len(u.Record.Inventory)
			changes, err := u.bundle.PreviewPrune(ctx, u.want.removed, taken)
			u.result.Changes, u.result.Err, again = append(u.result.Changes, changes...), err, again || len(u.Record.Inventory) < before
		}
	}
}

// dropSharedNamespaces leaves one creation of each namespace: that from git, or else the first.
func dropSharedNamespaces(units []*rehearsal) {
	created := map[object.Ref]bool{}
	for _, u := range units {
		for _, c := range u.result.Changes {
			created[c.Ref] = created[c.Ref] || c.Object != nil
		}
	}
	for _, u := range units {
		u.result.Changes = slices.DeleteFunc(u.result.Changes, func(c forecast.Change) (again bool) {
			if c.Action == forecast.Create && c.Object == nil {
				again, created[c.Ref] = created[c.Ref], true
			}
			return again
		})
	}
}
