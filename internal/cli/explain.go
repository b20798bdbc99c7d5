package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/explain"
)

// explainedClusters bounds the clusters that one answer describes in full.
const explainedClusters = 5

type explainFlags struct {
	connection    connection
	output        format
	repo, cluster string
	// objectNamespace is -n as it was typed. A variable or a config file means the agent's namespace.
	objectNamespace string
}

func newExplainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain BUNDLE | KIND/NAME",
		Short: "Explain a bundle's drift, or trace a live object to git",
		Long: `For a bundle, explain shows each field that differs from git, who wrote it and when, and the
narrowest rule that would silence it. -n is the namespace of the agent or of the hub's GitRepo.

For a live object, it follows the owners up to the object that was deployed, and shows its bundle,
file, line and commit. KIND is spelled as for kubectl. -n is the object's namespace, and defaults
to that of the context.`,
		Example: `  plumbline explain shop-web
  plumbline explain shop-web --cluster edge-1
  plumbline explain -n shop deploy/web
  plumbline explain -n shop pod web-5d9c7b-x2x7q -o json`,
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("namespace") {
				f.objectNamespace = f.connection.namespace
			}
			if len(args) == 0 || len(args) > 2 || len(args) == 2 && strings.Contains(args[0], "/") {
				return errors.New("name one bundle, or one object as KIND/NAME; see 'plumbline explain --help'")
			}
			return nil
		},
		ValidArgsFunction: completeFirst(bundleNames),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var answer interface{ describe(*page) }
			switch kind, name, qualified := strings.Cut(strings.Join(args, "/"), "/"); {
			case kind == "" || qualified && (name == "" || strings.Contains(name, "/")):
				err = fmt.Errorf("%q is neither a bundle nor KIND/NAME; give a namespace with -n", strings.Join(args, " "))
			case !qualified || kind == "bundle":
				answer, err = f.bundle(cmd.Context(), cmp.Or(name, kind))
			case f.cluster != "":
				err = errors.New("--cluster is for a bundle; to trace an object, choose its cluster with --context")
			default:
				answer, err = f.object(cmd.Context(), kind, name)
			}
			if err != nil {
				return err
			}
			if f.output.forPrograms() {
				return f.output.encode(cmd.OutOrStdout(), answer)
			}
			p := newPage(cmd.OutOrStdout())
			answer.describe(p)
			return p.writeTo(cmd.OutOrStdout())
		},
	}
	cmd.Flags().StringVar(&f.cluster, "cluster", "", "on a hub, explain the bundle only on this cluster")
	cmd.Flags().StringVar(&f.repo, "name", "", "look for the bundle only in this repository")
	f.output.addFlag(cmd, "text")
	f.connection.addFlags(cmd.Flags())
	cmd.Flag("namespace").Usage = "the object's namespace, or for a bundle the agent's"
	return cmd
}

// bundleExplanation is what `explain BUNDLE -o json` prints: the bundle on each of its clusters.
type bundleExplanation struct {
	Bundles []explainedBundle `json:"bundles"`
	// Sums has the hub's count, if that says more than Bundles does.
	Sums []sumReport `json:"sums,omitempty"`
	// UnreadableClusters names those whose deployments the user may not list.
	UnreadableClusters []string `json:"unreadableClusters,omitempty"`
}

type explainedBundle struct {
	bundleReport
	// Suggestion is the YAML that silences the drift, as a whole "diff:" block.
	Suggestion string `json:"suggestion,omitempty"`

	remedy string
}

func (f *explainFlags) explain(b bundleReport) explainedBundle {
	cluster := ""
	if b.onHub {
		cluster = b.Cluster
	}
	return explainedBundle{b, explain.SuggestBlock(b.BundleDeploymentStatus), f.connection.correctCommand(b.Name, cluster)}
}

func (f *explainFlags) bundle(ctx context.Context, name string) (e bundleExplanation, err error) {
	client, err := f.connection.client()
	if err != nil {
		return e, err
	}
	r, err := readReport(ctx, client, f.connection.namespace, f.repo)
	if err != nil {
		return e, err
	}
	var clusters, similar []string
	for _, b := range r.Bundles {
		switch {
		case b.Name == name && (f.cluster == "" || b.Cluster == f.cluster):
			e.Bundles = append(e.Bundles, f.explain(b))
		case b.Name == name:
			clusters = append(clusters, b.Cluster)
		case strings.Contains(b.Name, name) || b.Repo == name:
			similar = append(similar, b.Name)
		}
	}
	for _, s := range r.Sums {
		if s.Name != name && (strings.Contains(s.Name, name) || s.Repo == name) {
			similar = append(similar, s.Name)
		}
	}
	slices.Sort(similar)
	e.addSum(r, name, f.cluster)
	switch {
	case len(e.Bundles)+len(e.Sums) > 0:
		return e, nil
	case len(clusters) > 0:
		return e, fmt.Errorf("bundle %s is not on cluster %q; it is on %s", name, f.cluster, some(clusters))
	case len(similar) > 0:
		return e, fmt.Errorf("there is no bundle %q in namespace %s; try %s", name, f.connection.namespace, some(slices.Compact(similar)))
	}
	return e, fmt.Errorf("no cluster has a bundle %q from namespace %s; '%s' lists the bundles, and a live object is named KIND/NAME",
		name, f.connection.namespace, strings.Join(append([]string{"plumbline status"}, f.connection.flags()...), " "))
}

// some names the first few.
func some(names []string) string {
	const few = 8
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}

func (e bundleExplanation) describe(p *page) {
	var shown int
	var ready, more []string
	var statuses []api.BundleDeploymentStatus
	for _, b := range e.Bundles {
		statuses = append(statuses, b.BundleDeploymentStatus)
		switch {
		case len(e.Bundles) > 1 && b.State == api.Ready && b.Standing.Reason == "" && b.AsOf == nil:
			ready = append(ready, b.Cluster)
		case shown == explainedClusters:
			more = append(more, b.Cluster)
		default:
			if shown++; shown > 1 {
				p.line("")
			}
			b.describe(p)
		}
	}
	if shown > 0 && len(ready)+len(more) > 0 {
		p.line("")
	}
	if len(more) > 0 {
		p.line("It also needs attention on %s. Choose one with --cluster.", some(more))
	}
	if len(ready) > 0 {
		p.line("Bundle %s is "+p.tint(green, "Ready")+" on %s.", e.Bundles[0].Name, some(ready))
	}
	e.describeSums(p)
	p.suggestion(statuses)
}

func (b explainedBundle) describe(p *page) {
	p.line(p.tint(bold, "Bundle %s")+" is "+p.tint(colourOf(b.State), "%s")+" at commit %s of repository %s", b.title(), b.stateText(), short(b.Commit), b.Repo)
	if b.AsOf != nil {
		p.line("  It was %s %s: %s", string(cmp.Or(b.StateAsOf, b.State)), ago(b.AsOf), b.age.Message())
	}
	rest := b.bundleReport
	rest.ModifiedStatus = nil
	for _, m := range b.ModifiedStatus {
		if len(m.Fields)+m.MoreFields == 0 {
			rest.ModifiedStatus = append(rest.ModifiedStatus, m)
			continue
		}
		p.line("\n  "+p.tint(yellow, "~ %s")+" is modified%s", nameOf(m.ObjectReference), b.fileOf(m.ObjectReference))
		p.fieldsInFull(m.Fields)
		p.leftOut("      ", m.MoreFields, "field")
	}
	details := p.blank()
	if !b.FromSum && (b.State == api.Ready || b.State == api.Offline) {
		details.standing(b.Standing, "")
	}
	rest.details(details)
	b.ignored(details)
	if details.Len() > 0 {
		p.WriteString("\n" + details.String())
	}
	if slices.ContainsFunc(b.ModifiedStatus, func(m api.ModifiedStatus) bool { return !m.Delete }) {
		p.line("\nTo put git's values back, run:\n\n  %s", b.remedy)
	}
}

func (b bundleReport) fileOf(ref api.ObjectReference) string {
	for _, r := range b.Resources {
		if r.ObjectReference == ref && r.File != "" {
			return " (" + r.File + ")"
		}
	}
	return ""
}
