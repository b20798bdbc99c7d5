package cli

import (
	"cmp"
	"strconv"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/explain"
	"github.com/plumbline-gitops/plumbline/internal/linediff"
)

const (
	diffLegend = "- live, + desired"
	noRoom     = "no room in the status for its values"
)

// fields shows an object's differences, each in one line where that is enough.
func (p *page) fields(format string, m api.ModifiedStatus) {
	p.line(format, nameOf(m.ObjectReference))
	for _, f := range m.Fields {
		p.field(f)
	}
	p.leftOut("      ", m.MoreFields, "field")
}

func (p *page) field(f api.FieldStatus) {
	switch {
	case f.OnlyNamed():
		p.line("      %s: "+noRoom, f.Path)
	case f.Diff != "":
		p.line("      %s: "+diffLegend+"%s", f.Path, by(f))
		p.lineDiff("        ", f.Diff)
	default:
		p.line("      %s: live %s, desired %s%s", f.Path, cmp.Or(f.Live, "absent"), cmp.Or(f.Desired, "absent"), by(f))
	}
}

func by(f api.FieldStatus) string {
	if f.Writer == "" {
		return ""
	}
	return " (by " + f.Writer + ")"
}

func (p *page) fieldsInFull(fields []api.FieldStatus) {
	for _, f := range fields {
		if f.OnlyNamed() {
			p.field(f)
			continue
		}
		p.line("      %s", f.Path)
		if f.Diff != "" {
			p.line("        diff     " + diffLegend)
			p.lineDiff("          ", f.Diff)
		} else {
			p.line("        live     "+p.tint(red, "%s"), cmp.Or(f.Live, "absent"))
			p.line("        desired  "+p.tint(green, "%s"), cmp.Or(f.Desired, "absent"))
		}
		switch {
		case f.Writer != "" && f.Time != nil:
			p.line("        writer   %s, %s", f.Writer, ago(f.Time))
		case f.Writer == "" && f.Live == "":
			p.line("        writer   unknown: the server does not record who removes a field")
		default:
			p.line("        writer   %s", cmp.Or(f.Writer, "unknown"))
		}
	}
}

func (p *page) lineDiff(indent, diff string) {
	for line := range strings.SplitSeq(diff, "\n") {
		c := faint
		if strings.HasPrefix(line, string(linediff.Live)) {
			c = red
		} else if strings.HasPrefix(line, string(linediff.Desired)) {
			c = green
		}
		p.line(indent+p.tint(c, "%s"), line)
	}
}

// leftOut counts what the status has no room for.
func (p *page) leftOut(indent string, count int, noun string) {
	if count > 0 {
		p.line(indent+"%s", explain.LeftOut(count, noun))
	}
}

// hiddenByRules shows each difference that a rule allows.
func (p *page) hiddenByRules(list []api.IgnoredStatus) {
	for _, ignored := range list {
		what := "differs"
		if ignored.Missing {
			what = "is missing"
		}
		p.line("  = %s %s, and diff.comparePatches[%s] hides it", nameOf(ignored.ObjectReference), what, strconv.Itoa(ignored.Rule))
		for _, f := range ignored.Fields {
			p.field(f)
		}
		p.leftOut("      ", ignored.MoreFields, "field")
	}
}

// ignored adds to p what the bundle's rules hide.
func (b bundleReport) ignored(p *page) {
	p.hiddenByRules(b.IgnoredStatus)
	p.leftOut("  = ", b.Omitted.Ignored, "hidden difference")
	if b.IgnoredAt != nil {
		p.line("    The hidden values were read %s. 'plumbline diff' on the cluster shows the present ones in full.", ago(b.IgnoredAt))
	}
}

// suggestion shows one rule for all the clusters, in the form that the bundle's fleet.yaml can take.
func (p *page) suggestion(clusters []api.BundleDeploymentStatus) {
	rule := explain.Suggest(clusters...)
	if rule == "" {
		return
	}
	if explain.HasRules(clusters...) {
		p.line("\nTo accept the live ones, add this to diff.comparePatches in the bundle's fleet.yaml, indented like its other entries:\n")
	} else {
		p.line("\nTo accept the live ones, add this to the bundle's fleet.yaml, or to its diff block if it has one:\n")
	}
	p.block("%s", rule)
}
