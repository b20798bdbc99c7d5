package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"k8s.io/apimachinery/pkg/api/meta"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// page collects lines whose arguments may come from git or a cluster. They stay text, on one line.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...string) {
	safe := make([]any, len(args))
	for i, arg := range args {
		safe[i] = strings.ReplaceAll(redact.Printable(arg), "\n", `\n`)
	}
	fmt.Fprintf(p, format+"\n", safe...)
}

func (r report) print(out io.Writer, namespace string) error {
	var table, details page
	if len(r.Repos)+len(r.Bundles)+len(r.Clusters) == 0 {
		table.line("No repositories in namespace %s. Start one with 'plumbline agent --repo URL --name NAME'.", namespace)
	} else {
		table.line("REPO\tCOMMIT\tREADY\tSTATE")
	}
	for _, repo := range r.Repos {
		table.line("%s\t%s\t%s\t%s", repo.Name, short(repo.Commit), cmp.Or(repo.Display.ReadyBundleDeployments, "-"), cmp.Or(repo.Display.State, "Pending"))
		var p page
		if repo.Error != "" {
			p.line("  error: %s", repo.Error)
		}
		p.leftovers(repo.RetainedStatus, repo.Warnings)
		details.section("Repository "+repo.Name, &p)
	}
	if len(r.Clusters) > 0 {
		table.line("\nCLUSTER\tLAST CONTACT\tREADY\tSTATE")
	}
	for _, c := range r.Clusters {
		table.line("%s\t%s\t%s\t%s", c.Name, ago(c.LastContact), cmp.Or(c.Display.ReadyBundles, "-"), cmp.Or(c.Display.State, "Pending"))
	}
	if len(r.Bundles) > 0 && len(r.Clusters) > 0 {
		table.line("\nBUNDLE\tCLUSTER\tCOMMIT\tOBJECTS\tSTATE")
	} else if len(r.Bundles) > 0 {
		table.line("\nBUNDLE\tCOMMIT\tOBJECTS\tSTATE")
	}
	for _, b := range r.Bundles {
		objects, state := status.Ratio(b.ResourceCounts.Ready, b.ResourceCounts.DesiredReady), string(b.State)
		if b.State == api.Offline {
			state += fmt.Sprintf(" (%s %s)", cmp.Or(b.LastState, api.Pending), ago(b.OfflineSince))
		}
		if len(r.Clusters) > 0 {
			table.line("%s\t%s\t%s\t%s\t%s", b.Name, b.Cluster, short(b.Commit), objects, state)
			details.section("Bundle "+b.Name+" on "+b.Cluster, b.details())
		} else {
			table.line("%s\t%s\t%s\t%s", b.Name, short(b.Commit), objects, state)
			details.section("Bundle "+b.Name, b.details())
		}
	}
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if _, err := io.WriteString(w, table.String()); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(out, details.String())
	return err
}

func ago(t *metav1.Time) string {
	if t == nil {
		return "never"
	}
	return duration.HumanDuration(time.Since(t.Time)) + " ago"
}

func short(commit string) string { return cmp.Or(status.Abbreviate(commit), "-") }

func (p *page) section(title string, body *page) {
	if body.Len() > 0 {
		p.line("\n%s", title)
		p.WriteString(body.String())
	}
}

func (b bundleReport) details() *page {
	var p page
	if b.State == api.ErrApplied {
		p.line("  error: %s", b.Message)
	} else if c := meta.FindStatusCondition(b.Conditions, api.ConditionDeployed); c != nil && c.Message != "" {
		p.line("  %s", c.Message)
	}
	for _, m := range b.ModifiedStatus {
		switch {
		case m.Missing:
			p.line("  - %s is missing", nameOf(m.ObjectReference))
		case m.Delete:
			p.line("  + %s left git and is still there", nameOf(m.ObjectReference))
		default:
			p.fields("  ~ %s is modified", m)
		}
	}
	for _, m := range b.AddedStatus {
		p.fields("  + %s has additions, which are not drift", m)
	}
	for _, n := range b.NonReadyStatus {
		p.line("  ! %s is not ready: %s", nameOf(n.ObjectReference), strings.Join(n.Summary.Message, ", "))
	}
	p.leftovers(b.RetainedStatus, b.Warnings)
	if b.IncompleteState {
		p.line("  (there is more than the status can hold)")
	}
	return &p
}

func (p *page) fields(format string, m api.ModifiedStatus) {
	p.line(format, nameOf(m.ObjectReference))
	for _, f := range m.Fields {
		var by string
		if f.Writer != "" {
			by = " (by " + f.Writer + ")"
		}
		p.line("      %s: live %s, desired %s%s", f.Path, cmp.Or(f.Live, "absent"), cmp.Or(f.Desired, "absent"), by)
	}
}

func (p *page) leftovers(retained []api.RetainedStatus, warnings []string) {
	for _, r := range retained {
		fate := "is kept"
		if r.Waiting {
			fate = "waits"
		}
		p.line("  = %s left git and %s: %s", nameOf(r.ObjectReference), fate, r.Reason)
	}
	for _, warning := range warnings {
		p.line("  warning: %s", warning)
	}
}

func nameOf(ref api.ObjectReference) string { return kube.Ref(ref).String() }
