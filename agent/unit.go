package agent

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	helm "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// unit is one bundle. Only its own turn touches the fields below facts.
type unit struct {
	repo *repository
	name string
	log  *slog.Logger
	schedule
	facts       facts
	recordedDir string

	memory
	// hider knows what to keep out of the bundle's output. It is replaced, never changed.
	hider *redact.Hider
	// own has the agent's rights, for the status. bundle.Cluster has the bundle's.
	own     *kube.View
	account string
	bundle  *apply.Bundle

	// handling is the want of the last turn, and progress the repository's at the last attempt to apply it.
	handling *want
	progress int
	render   *render
	// applying is set while render is being applied.
	applying   *record.Operation
	findings   status.Findings
	departures []status.Departure
	// inherited is why an earlier run had not deployed the newest commit. It stands until git can be read.
	inherited *metav1.Condition
	retries   struct{ render, deploy, inspect, correct, prune, report, trace backoff }
	fights    map[object.ID]*fight
	timer     *time.Timer
	logged    status.Brief
	journal   journal
}

// turn is the outcome of one reconcile.
type turn struct {
	status.Bundle
	want                 *want
	afterQuiet, afterAny bool
	began                time.Time
	// paused is the repository's, read once so that all steps agree.
	paused bool
	// deadline is when something that the turn waits for will have taken too long.
	deadline time.Time
	// finished is set when nothing is left of a removed bundle.
	finished bool
}

func (r *repository) newUnit(name string, loaded record.Loaded) *unit {
	u := &unit{repo: r, name: name, log: r.log.With("bundle", name), fights: map[object.ID]*fight{}, recordedDir: loaded.Record.Dir}
	u.open(loaded)
	u.facts = facts{Neighbour: apply.Neighbour{Name: name, Inventory: maps.Clone(loaded.Record.Inventory), Release: loaded.Record.Release}, Brief: status.Brief{State: api.Pending}}
	r.stakes.move(u, apply.Neighbour{}, u.facts.Neighbour)
	return u
}

func (u *unit) inherit(last api.BundleDeploymentStatus) {
	u.facts.Brief, u.journal.last = status.Brief{State: last.State, Message: last.Message}, last
	if c := meta.FindStatusCondition(last.Conditions, api.ConditionDeployed); c != nil && c.Status == metav1.ConditionFalse {
		u.inherited = c
	}
	if !u.File.Stored() && last.ResourceCounts.DesiredReady > 0 {
		u.noteLoss(recordDeleted)
	}
	if u.isLost() && u.Record.Lost == nil {
		for _, r := range last.Resources {
			u.Record.Lost = append(u.Record.Lost, object.Ref(r.ObjectReference))
		}
		for _, r := range last.RetainedStatus {
			u.Record.Lost = append(u.Record.Lost, object.Ref(r.ObjectReference))
		}
	}
}

// reconcile renders, applies, judges, corrects, prunes and reports. A step with nothing to do sends no request.
func (u *unit) reconcile(ctx context.Context, w *want) *turn {
	t := &turn{want: w, began: time.Now(), paused: u.repo.paused.Load() || w != nil && w.paused}
	if w != u.handling {
		u.handling, u.retries.render, u.retries.deploy, u.retries.correct, u.retries.prune = w, backoff{}, backoff{}, backoff{}, backoff{}
	}
	outdated := u.isOutdated(w)
	if t.Failure = u.prepare(ctx, w, outdated); t.Failure != nil {
		u.rendered(w, nil)
	} else {
		if w != nil {
			u.bundle.Seen, u.bundle.Ahead = w.skew.seen, w.skew.ahead
		}
		switch {
		case outdated:
			u.rendered(w, nil)
			t.Held = "the hub's grant is older than one that was already deployed, as after a restore; waiting for a new one, which 'plumbline sync' brings"
		case w == nil:
			u.withoutGit(t)
		case w.removed:
			u.remove(ctx, t)
		default:
			u.update(ctx, t)
		}
		if u.inspect(ctx, t); !outdated && u.reclaim(t) {
			u.update(ctx, t)
			u.inspect(ctx, t)
		}
		u.correct(ctx, t)
	}
	u.hide(ctx, t)
	u.announce(t)
	if u.bundle != nil && u.usable() {
		u.prune(ctx, t)
		u.finishRemoval(ctx, t)
	}
	if ctx.Err() == nil {
		u.hide(ctx, t) // Pruning may have failed with a quote.
		u.report(ctx, t)
	}
	u.finishTurn(ctx, t)
	return t
}

// prepare takes over the want's options, and builds the tools that depend on them.
func (u *unit) prepare(ctx context.Context, w *want, outdated bool) (err error) {
	if u.own == nil {
		if u.own, err = u.repo.agent.view("", u.wake); err != nil {
			return err
		}
	}
	if err := u.reload(ctx); err != nil {
		return u.retries.inspect.note(err)
	}
	r := u.Record
	changed := u.bundle == nil || u.bundle.Record != r
	if w != nil && w.issued.After(r.Granted) {
		r.Granted, u.unsaved = w.issued, true
	}
	if w != nil && !outdated && w.deployment != nil && (!sameOptions(r.Options, w.deployment.Options) || r.Dir != w.dir) {
		r.Options, r.Dir, r.Commit, u.unsaved, changed = w.deployment.Options, w.dir, w.commit, true, true
	}
	if changed {
		u.updateHider()
	}
	account, err := u.accountFor(ctx, r.Options.ServiceAccount)
	if err != nil {
		u.closeBundle()
		return u.retries.inspect.note(err)
	}
	if !changed && account == u.account {
		return nil
	}
	u.findings = nil
	rules, err := rule.CompileAll(r.Options.ComparePatches)
	if err != nil {
		return err
	}
	view, err := u.viewAs(account)
	if err != nil {
		return err
	}
	u.bundle = &apply.Bundle{
		Cluster: view, Record: r, Repository: u.neighbours, Concerned: u.repo.concerned, Save: u.saveIntent, ClaimedElsewhere: u.repo.agent.claimedElsewhere,
		Watching: !u.repo.agent.Once,
		CheckFleet: func(ctx context.Context, stored *helm.Release) error {
			return release.CheckFleetStopped(ctx, u.repo.agent.client, stored)
		},
		Changed: u.changed,
		Comparer: &diff.Comparer{
			Server: view, Owner: u.repo.owner(u.name), Rules: rules, People: u.repo.agent.People, Autoscaled: u.autoscaled,
			Strict: r.Options.Strict, Force: r.Options.Force || r.Options.CorrectDrift.Force,
		},
	}
	return nil
}

// isOutdated reports whether a hub has gone back in time. Following it could delete what was added since.
func (u *unit) isOutdated(w *want) bool {
	return w != nil && !w.issued.IsZero() && w.issued.Before(u.Record.Granted)
}

// neighbours returns the repository's bundles. One that is behind this bundle's commit counts as not rendered.
func (u *unit) neighbours() []apply.Neighbour {
	all := slices.Clip(u.repo.all())
	if u.handling == nil {
		return append(all, apply.Neighbour{Name: u.name}) // Without a commit, nothing is known to be unwanted.
	}
	for _, name := range u.handling.skew.behind {
		all = append(all, apply.Neighbour{Name: name})
	}
	return all
}

func (u *unit) wake() { u.repo.wake(u) }

// withoutGit keeps what was last known of git, so that a restart while it is away turns nothing into Ready.
func (u *unit) withoutGit(t *turn) {
	var wants map[object.ID]bool
	if u.repo.agent.Hub != nil { // Other bundles may have grants, and their commits tell whether this one is behind.
		wants = u.wants(nil)
	}
	u.rendered(nil, wants)
	switch last, r := u.inherited, u.Record; {
	case last != nil && last.Reason == string(api.ErrApplied):
		t.Failure = errors.New(last.Message)
	case last != nil && last.Reason == string(api.OutOfSync):
		t.Held = last.Message
	case last != nil || r.Unfinished || r.Operation != nil || !u.File.Stored() || u.isLost():
		t.Waiting = "the apply goes on once the repository can be read"
	}
}

func (u *unit) inspect(ctx context.Context, t *turn) {
	var changed bool
	u.findings, changed = u.bundle.Inspect(ctx, u.findings)
	u.unsaved, t.Findings = u.unsaved || changed, u.findings
	err := u.findings.Err()
	for _, f := range u.findings {
		if f.Unserved && err == nil {
			err = &kube.NotServedError{Kind: f.Ref.GVK()} // No watch can tell when the kind is back.
		}
	}
	_ = u.retries.inspect.note(err) // The findings carry it into the status.
}

// announce tells the other units where this one stands, which lets them prune.
func (u *unit) announce(t *turn) {
	rolling := map[object.ID]bool{}
	for id, f := range t.Findings {
		if f.Rolling {
			rolling[id] = true
		}
	}
	s := t.Status()
	u.repo.tell(u, t.want, func(f *facts) {
		f.Busy, f.Inventory, f.Release, f.Rolling = false, maps.Clone(u.Record.Inventory), u.Record.Release, rolling
		f.Settled = t.Failure == nil && t.Waiting == "" && t.Held == ""
		f.labels, f.allowEmpty, u.recordedDir = u.Record.Options.Labels, u.Record.Options.AllowEmpty, u.Record.Dir
		if !t.removing() && u.retries.prune.err == nil && u.retries.report.err == nil {
			f.Brief = status.Brief{State: s.State, Message: s.Message}
		}
	})
}

func (t *turn) removing() bool { return t.want != nil && t.want.removed }

// finishTurn drops the watches that the turn did not use, and sets a timer for the next retry.
func (u *unit) finishTurn(ctx context.Context, t *turn) {
	if ctx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		if err := u.save(ctx); err != nil {
			u.log.Warn("stopping with an unsaved record; the next start finishes the job", "error", err)
		}
		return
	}
	for _, view := range u.views() {
		view.Sweep()
	}
	var due []time.Time
	for _, b := range []backoff{u.retries.render, u.retries.deploy, u.retries.inspect, u.retries.correct, u.retries.prune, u.retries.report, u.retries.trace} {
		due = append(due, b.due)
	}
	for _, f := range u.fights {
		due = append(due, f.due)
	}
	// A step that was due and did not run is held up by an earlier one, whose end brings a turn.
	due = slices.DeleteFunc(due, t.began.After)
	u.repo.agent.Metrics.SetRetrying(u.repo.name, u.name, len(due) > 0)
	if !t.deadline.IsZero() {
		due = append(due, t.deadline)
	}
	if u.timer != nil {
		u.timer.Stop()
	}
	if len(due) > 0 && !u.repo.agent.Once {
		u.timer = time.AfterFunc(max(time.Until(slices.MinFunc(due, time.Time.Compare)), time.Second/4), u.wake)
	}
}

func (u *unit) views() (views []*kube.View) {
	if u.own != nil {
		views = append(views, u.own)
	}
	if u.bundle != nil {
		views = append(views, u.bundle.Cluster)
	}
	return views
}

func (u *unit) close() {
	u.repo.agent.Metrics.MoveState(u.repo.name, u.name, u.journal.gauged, "")
	u.repo.agent.Metrics.SetRetrying(u.repo.name, u.name, false)
	if u.timer != nil {
		u.timer.Stop()
	}
	for _, view := range u.views() {
		view.Close()
	}
}
