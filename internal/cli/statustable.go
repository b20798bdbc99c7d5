package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

func (r report) print(out io.Writer) error {
	table, details := newPage(out), newPage(out)
	// The state comes last, where its colour does not upset the columns.
	row := func(state string, cells ...string) {
		word, _, _ := strings.Cut(state, " ")
		note := strings.TrimPrefix(state, word)
		table.line(strings.Repeat("%s\t", len(cells))+table.tint(colourOf(api.State(word)), "%s")+"%s", append(cells, cmp.Or(word, string(api.Pending)), note)...)
	}
	switch empty := len(r.Repos)+len(r.Bundles)+len(r.Clusters) == 0; {
	case empty && r.filtered:
		table.line("Nothing in namespace %s matches the filters.", r.namespace)
	case empty:
		table.line("No repositories in namespace %s. Start one with 'plumbline agent --repo URL --name NAME'.", r.namespace)
	default:
		table.line("REPO\tCOMMIT\tREADY\tSTATE")
	}
	details.section("Pauses and rollbacks", r.holdLines(details.blank()))
	for _, repo := range r.Repos {
		row(repo.Display.State+repo.note(), repo.Name, short(repo.Commit), cmp.Or(repo.Display.ReadyBundleDeployments, "-"))
		details.section("Repository "+repo.Name, repo.details(details.blank()))
	}
	if len(r.Clusters) > 0 {
		table.line("\nCLUSTER\tLAST CONTACT\tREADY\tSTATE")
	}
	for _, c := range r.Clusters {
		row(c.Display.State+c.note(), c.Name, c.contactText(), c.readyText())
		details.section("Cluster "+c.Name, c.details(details.blank()))
	}
	sums := r.neededSums()
	if len(sums) > 0 {
		table.line("\nBUNDLE\tCOMMIT\tON ALL CLUSTERS\tSTATE")
	}
	for _, s := range sums {
		row(string(s.State)+s.note(), s.Name, short(s.Commit), cmp.Or(s.countsText(), "-"))
	}
	pinned := slices.ContainsFunc(r.Bundles, func(b bundleReport) bool { return len(b.Pins) > 0 })
	cells := func(name, cluster, commit, version, objects string) []string {
		all := []string{name}
		if len(r.Clusters) > 0 {
			all = append(all, cluster)
		}
		if all = append(all, commit); pinned {
			all = append(all, version)
		}
		return append(all, objects)
	}
	if len(r.Bundles) > 0 {
		table.line("\n" + strings.Join(cells("BUNDLE", "CLUSTER", "COMMIT", "VERSION", "OBJECTS"), "\t") + "\tSTATE")
	}
	for _, b := range r.Bundles {
		row(b.stateText()+b.note(), cells(b.Name, b.Cluster, b.commitText(), b.versionText(), b.objectsText())...)
		details.section("Bundle "+b.title(), b.details(details.blank()))
	}
	details.undeployed(sums)
	details.unreadable(r.UnreadableClusters)
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	if err := table.writeTo(w); err != nil {
		return err
	}
	if err := w.Flush(); err != nil {
		return err
	}
	return details.writeTo(out)
}

func (b bundleReport) title() string {
	if b.onHub {
		return b.Name + " on " + b.Cluster
	}
	return b.Name
}

// versionText names the first download that runs, and counts the others.
func (b bundleReport) versionText() string {
	if len(b.Pins) > 1 {
		return fmt.Sprintf("%s +%d", status.Versions(b.Pins[:1]), len(b.Pins)-1)
	}
	return cmp.Or(status.Versions(b.Pins), "-")
}

func (b bundleReport) stateText() string {
	if b.State == api.Offline && !b.FromSum {
		return fmt.Sprintf("%s (%s %s)", b.State, cmp.Or(b.LastState, api.Pending), ago(b.OfflineSince))
	}
	return string(b.State) + b.qualifier()
}

func ago(t *metav1.Time) string {
	if t == nil {
		return "never"
	}
	return duration.HumanDuration(time.Since(t.Time)) + " ago"
}

func short(commit string) string { return cmp.Or(status.Abbreviate(commit), "-") }

// details adds to p what a row cannot say, and returns p.
func (r repoReport) details(p *page) *page {
	r.describeAge(p)
	if r.Error != "" {
		p.line("  error: %s", r.Error)
	}
	for _, why := range r.unfinished {
		p.line("  %s", why)
	}
	p.leftovers(r.RetainedStatus, r.Warnings)
	return p
}

// details adds to p what a row cannot say, and returns p.
func (b bundleReport) details(p *page) *page {
	b.describeStanding(p)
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
	p.leftOut("  ~ ", b.Omitted.Modified, "drifted object")
	for _, m := range b.AddedStatus {
		p.fields("  + %s has additions, which are not drift", m)
	}
	p.leftOut("  + ", b.Omitted.Added, "extended object")
	for _, n := range b.NonReadyStatus {
		p.line("  ! %s is not ready: %s", nameOf(n.ObjectReference), strings.Join(n.Summary.Message, ", "))
	}
	p.leftovers(b.RetainedStatus, b.Warnings)
	if b.IncompleteState {
		p.line("  (there is more than the status can hold; 'plumbline diff' on the cluster shows all drift)")
	}
	return p
}

func (p *page) leftovers(retained []api.RetainedStatus, warnings []string) {
	for _, r := range retained {
		fate := "is kept"
		if r.Waiting {
			fate = "waits"
		}
		if r.Cluster != "" {
			fate += " on " + r.Cluster
		}
		p.line("  = %s left git and %s: %s", nameOf(r.ObjectReference), fate, r.Reason)
	}
	p.warnings("  ", warnings)
}

func (p *page) warnings(indent string, warnings []string) {
	for _, warning := range warnings {
		p.line(indent+"warning: %s", warning)
	}
}

func nameOf(ref api.ObjectReference) string { return object.Ref(ref).String() }
