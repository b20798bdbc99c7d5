package agent

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// report writes the status and then the record, each only if it has changed.
func (u *unit) report(ctx context.Context, t *turn) {
	if t.Commit = u.Record.Commit; t.want != nil && (t.Failure != nil || t.Waiting != "" || t.Commit == "") {
		t.Commit = t.want.commit
	}
	u.noteHistory(t)
	t.Warnings, t.History = u.warnings(t), u.Record.History
	// A bundle that left git needs no status of its own, unless something is wrong.
	removed := t.Failure == nil && t.Trouble == nil && t.Held == "" && t.Waiting == "" && (t.removing() || t.want == nil && u.leftGit())
	err := u.retries.report.try(func() error {
		if removed {
			// A status that outlived its record would tell the next start that the record was lost.
			if err := u.repo.board.Withdraw(ctx, u.own, u.name); err != nil {
				return errors.Join(err, u.save(ctx))
			}
			return u.saveOrDelete(ctx)
		}
		return errors.Join(u.publish(ctx, t.Bundle), u.save(ctx))
	})
	if err != nil {
		t.Trouble, removed = errors.Join(t.Trouble, err), false
		_ = u.publish(ctx, t.Bundle) // If this fails too, the log and the repository's status tell.
	}
	s := t.Status()
	t.finished = removed && t.removing() && u.Record.Empty()
	brief := status.Brief{State: s.State, Message: s.Message}
	if !removed && brief != u.logged {
		u.logged = brief
		u.logState(s)
	}
	u.repo.tell(u, t.want, func(f *facts) {
		f.status, f.about = &s, t.want
		f.Brief, f.Inventory, f.removed, f.retained = brief, maps.Clone(u.Record.Inventory), removed, s.RetainedStatus
	})
	u.tellEvents(ctx, s, removed)
}

func (u *unit) publish(ctx context.Context, b status.Bundle) error {
	return u.repo.board.Publish(ctx, u.own, u.name, u.Record.Options.Labels, b.Status())
}

func (u *unit) logState(s api.BundleDeploymentStatus) {
	level := slog.LevelInfo
	if s.State == api.ErrApplied {
		level = slog.LevelError
	}
	u.log.Log(context.Background(), level, "state", "state", s.State, "commit", status.Abbreviate(s.Commit), "message", s.Message)
}

func (u *unit) warnings(t *turn) (warnings []string) {
	if u.Record.Notice != "" {
		warnings = append(warnings, u.Record.Notice)
	}
	if t.want != nil {
		warnings = append(warnings, t.want.warnings...)
	}
	warnings = append(warnings, u.Record.Warnings...)
	if u.bundle == nil || t.Failure != nil || t.Waiting != "" {
		return warnings
	}
	var objects []object.Ref
	used := map[diff.RulePart]bool{}
	for _, f := range t.Findings {
		objects = append(objects, f.Ref)
		for _, part := range f.Used {
			used[part] = true
		}
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(t.Findings)), func(f status.Finding) bool { return f.Err != nil || f.Missing }) {
		used = nil // A path may be in an object that cannot be read.
	}
	return append(warnings, diff.RuleWarnings(u.bundle.Comparer.Rules, objects, used)...)
}
