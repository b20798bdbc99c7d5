package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/plumbline-gitops/plumbline/agent/forecast"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/internal/linediff"
)

// diffReport is what `diff -o json` prints.
type diffReport struct {
	Repo     string       `json:"repo"`
	Changed  bool         `json:"changed"`
	Bundles  []bundleDiff `json:"bundles"`
	Warnings []string     `json:"warnings,omitempty"`
	// Totals counts objects by action, the unchanged ones included.
	Totals map[forecast.Action]int `json:"totals"`

	remedy string
}

type bundleDiff struct {
	Name    string       `json:"name"`
	Removed bool         `json:"removed,omitempty"`
	Error   string       `json:"error,omitempty"`
	Objects []objectDiff `json:"objects"`
	// Ignored is what the rules hide, and Added what people added. Neither is drift.
	Ignored  []api.IgnoredStatus `json:"ignored,omitempty"`
	Added    []addition          `json:"added,omitempty"`
	Warnings []string            `json:"warnings,omitempty"`
}

type addition struct {
	api.ObjectReference
	Fields []api.FieldStatus `json:"fields"`
}

type objectDiff struct {
	api.ObjectReference
	Action forecast.Action   `json:"action"`
	Source string            `json:"source,omitempty"`
	Reason string            `json:"reason,omitempty"`
	Fields []api.FieldStatus `json:"fields,omitempty"`
	Object map[string]any    `json:"object,omitempty"`
}

// wording gives each action its mark, its words after an object, and those after a total, in the order of the totals.
var wording = []struct {
	action            forecast.Action
	colour            colour
	mark, verb, total string
}{
	{forecast.Create, green, "+", "create", "to create"},
	{forecast.Update, yellow, "~", "update", "to update"},
	{forecast.Recreate, red, "!", "recreate", "to recreate"},
	{forecast.HandOver, cyan, ">", "take over", "to take over"},
	{forecast.RunHook, cyan, "*", "run hook", "to run"},
	{forecast.Prune, red, "-", "prune", "to prune"},
	{forecast.Keep, faint, "=", "keep", "kept"},
	{forecast.Wait, faint, "=", "keep for now", "waiting"},
	{forecast.LeaveDrift, faint, "#", "drift stays", "drifted"},
	{forecast.LeaveAlone, faint, "", "", "unchanged"},
}

func newDiffReport(repo *api.GitRepo, result forecast.Forecast) diffReport {
	r := diffReport{Repo: repo.Name, Bundles: []bundleDiff{}, Warnings: result.Warnings, Totals: map[forecast.Action]int{}}
	for _, b := range result.Bundles {
		d := bundleDiff{Name: b.Name, Removed: b.Removed, Objects: []objectDiff{}, Warnings: b.Warnings}
		if b.Err != nil {
			d.Error = b.Err.Error()
		}
		for _, c := range b.Changes {
			if r.Totals[c.Action]++; c.Action == forecast.LeaveAlone {
				continue
			}
			o := objectDiff{ObjectReference: api.ObjectReference(c.Ref), Action: c.Action, Source: c.Source, Reason: c.Reason, Object: c.Object}
			o.Fields = wholeFields(c.Fields)
			d.Objects, r.Changed = append(d.Objects, o), r.Changed || c.Action.Writes()
		}
		for _, t := range b.Tolerated {
			d.tolerate(t)
		}
		r.Bundles = append(r.Bundles, d)
	}
	return r
}

func (d *bundleDiff) tolerate(t forecast.Tolerated) {
	ref := api.ObjectReference(t.Ref)
	for _, h := range t.Hidden {
		d.Ignored = append(d.Ignored, api.IgnoredStatus{ObjectReference: ref, Rule: h.Rule, Missing: h.Missing, Fields: wholeFields(h.Fields)})
	}
	if len(t.Added) > 0 {
		d.Added = append(d.Added, addition{ref, wholeFields(t.Added)})
	}
}

// wholeFields cuts nothing, unlike a status.
func wholeFields(fields []diff.Field) (whole []api.FieldStatus) {
	for _, f := range fields {
		whole = append(whole, api.FieldStatus{Path: f.Path, Live: f.Live, Desired: f.Desired, Diff: linediff.Of(f.Live, f.Desired), Writer: f.Writer})
	}
	return whole
}

// verdict returns the error that decides the exit status.
func (r diffReport) verdict() error {
	if failed := r.failed(); len(failed) > 0 {
		return fmt.Errorf("the preview has errors in %s", strings.Join(failed, ", "))
	} else if r.Changed {
		return errChanges
	}
	return nil
}

func (r diffReport) failed() (names []string) {
	for _, b := range r.Bundles {
		if b.Error != "" {
			names = append(names, "bundle "+b.Name)
		}
	}
	return names
}

func (r diffReport) print(out io.Writer, additions bool) error {
	p := newPage(out)
	p.warnings("", r.Warnings)
	for _, b := range r.Bundles {
		body := p.blank()
		if b.Error != "" {
			body.block("  %s", "error: "+b.Error)
		}
		for _, o := range b.Objects {
			body.change(o)
		}
		body.hiddenByRules(b.Ignored)
		if additions {
			for _, a := range b.Added {
				body.fields("  = %s has additions, which are not drift", api.ModifiedStatus{ObjectReference: a.ObjectReference, Fields: a.Fields})
			}
		}
		body.warnings("  ", b.Warnings)
		if b.Removed {
			b.Name += " (removed)"
		}
		p.section("Bundle "+b.Name, body)
	}
	var totals []string
	for _, w := range wording {
		if n := r.Totals[w.action]; n > 0 {
			totals = append(totals, fmt.Sprint(n, " ", w.total))
		}
	}
	if summary := cmp.Or(strings.Join(totals, ", "), "no object"); r.Changed {
		p.line("\n%s", summary)
	} else if len(r.failed()) == 0 {
		p.line("\nNo changes: %s", summary)
	}
	if r.Totals[forecast.LeaveDrift] > 0 {
		p.line("Drift stays until its bundle changes in git. To undo it now, %s", r.remedy)
	}
	_, err := io.WriteString(out, strings.TrimPrefix(p.String(), "\n"))
	return err
}

func (p *page) change(o objectDiff) {
	for _, w := range wording {
		if w.action == o.Action && o.Reason == "" {
			p.line("  "+p.tint(w.colour, w.mark+" %s")+"  "+w.verb, nameOf(o.ObjectReference))
		} else if w.action == o.Action {
			p.line("  "+p.tint(w.colour, w.mark+" %s")+"  "+w.verb+": %s", nameOf(o.ObjectReference), o.Reason)
		}
	}
	for _, f := range o.Fields {
		if o.Action == forecast.LeaveDrift || f.Diff != "" {
			p.field(f)
		} else {
			p.line("      %s: "+p.tint(red, "%s")+" -> "+p.tint(green, "%s"), f.Path, cmp.Or(f.Live, "absent"), cmp.Or(f.Desired, "absent"))
		}
	}
	if o.Object != nil {
		text, _ := yaml.Marshal(o.Object) // It came from JSON.
		p.block("      "+p.tint(faint, "%s"), string(text))
	}
}
