package agent

import (
	"context"
	"slices"

	"github.com/plumbline-gitops/plumbline/agent/forecast"
	"github.com/plumbline-gitops/plumbline/agent/internal/apply"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// updateHider makes the hider know all that the record and the pending render do.
func (u *unit) updateHider() {
	known := u.Record.Known()
	switch r := u.render; {
	case r == nil:
	case r.Rendered != nil:
		known.Given = append(known.Given, r.Sensitive...)
		known.Found = append(known.Found, r.SecretValues()...)
		for _, obj := range r.All() {
			known.Names = append(known.Names, obj.GetName(), obj.GetNamespace())
		}
	case r.op != nil:
		r.op.AddTo(&known)
	}
	u.hider = redact.New(known)
}

// learnSecrets notes what a render read from Secrets or put into them. inherited holds the objects of
// a release that is being taken over.
func (u *unit) learnSecrets(rendered *bundle.Rendered, inherited []apply.Desired) {
	if u.Record.Learn(rendered, inherited) {
		u.unsaved = true
	}
	u.updateHider()
}

// hide gives a turn the hider that its status, events and log lines pass through.
func (u *unit) hide(ctx context.Context, t *turn) {
	if u.Record.Traced() || !t.quotesObjects() {
		t.Sensitive = u.hiderFor(t.Findings)
		return
	}
	suspects := u.traceSecrets(ctx, t.want)
	t.Sensitive = u.hiderFor(t.Findings).With(suspects)
}

// quotesObjects reports whether the turn's status would show any of an object's content.
func (t *turn) quotesObjects() bool {
	for _, f := range t.Findings {
		if f.Err != nil || !f.Drift.Empty() || !f.Added.Empty() || !f.Health.Ready() {
			return true
		}
	}
	return t.Failure != nil || t.Trouble != nil || t.Waiting != ""
}

// traceSecrets finds out which values of an untraced record came from Secrets. It renders the chart
// for that alone, and applies nothing. While it cannot, it returns every text of the record as a suspect.
func (u *unit) traceSecrets(ctx context.Context, w *want) (suspects redact.Values) {
	if u.Record.Traced() {
		return nil
	}
	// A pending render that is still to succeed traces the record when it does.
	rendering := u.render != nil && u.render.op == nil
	if u.bundle == nil || w == nil || w.err != nil || w.removed || w.deployment == nil || rendering {
		return u.Record.Texts()
	}
	env := u.env(w)
	env.Upgrade = true
	var rendered *bundle.Rendered
	err := u.retries.trace.try(func() (err error) {
		rendered, err = u.repo.agent.render(ctx, w.deployment, env)
		return err
	})
	if err != nil {
		return u.Record.Texts()
	}
	u.learnSecrets(rendered, nil)
	return nil
}

// hiderFor returns a hider that also knows what people have put into the bundle's Secrets.
func (u *unit) hiderFor(findings status.Findings) *redact.Hider {
	var edited redact.Values
	for _, f := range findings {
		if f.Live != nil && f.Ref.Is(object.Secret) && (!f.Drift.Empty() || !f.Added.Empty() || len(f.Hidden) > 0) {
			edited = append(edited, redact.OfSecret(f.Live.Object)...)
		}
	}
	return u.hider.With(edited)
}

// conceal takes the secret values out of the bundle's forecast.
func (u *rehearsal) conceal(ctx context.Context) {
	f := &u.result
	var suspects redact.Values
	if f.Err != nil || slices.ContainsFunc(f.Changes, func(c forecast.Change) bool { return len(c.Fields) > 0 || c.Object != nil }) {
		suspects = u.traceSecrets(ctx, u.want)
	}
	hider := u.hiderFor(u.findings).With(suspects)
	f.Err, f.Warnings, f.Changes = hider.Error(f.Err), slices.Clone(f.Warnings), slices.Clone(f.Changes)
	for i, warning := range f.Warnings {
		f.Warnings[i] = hider.Text(warning)
	}
	for i, change := range f.Changes {
		f.Changes[i] = concealed(change, hider)
	}
}

// concealed returns a change as it may be shown.
func concealed(c forecast.Change, h *redact.Hider) forecast.Change {
	if c.Object != nil {
		c.Object, _ = h.Tree(c.Object, redact.Place{InSecret: c.Ref.Is(object.Secret)}).(map[string]any)
	}
	c.Ref.Namespace, c.Ref.Name, c.Reason = h.Name(c.Ref.Namespace), h.Name(c.Ref.Name), h.Name(c.Reason)
	c.Fields = slices.Clone(c.Fields)
	for i, field := range c.Fields {
		field.Path = h.Name(field.Path)
		field.Live, field.Desired = h.Difference(field.Live, field.Desired)
		c.Fields[i] = field
	}
	return c
}
