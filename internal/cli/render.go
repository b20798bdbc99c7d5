package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v2"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

func newRenderCommand() *cobra.Command {
	var f worktreeFlags
	cmd := &cobra.Command{
		Use:   "render DIR",
		Short: "Print the objects that a cluster would get, with no cluster",
		Long: `Render prints the objects of the repository whose root is DIR, as a YAML stream. It reads the files
as they are on disk. Use --path for one bundle, so that its name and its ../ references stay right.

Hooks are printed too, except tests, and so are the values of Secrets. If any bundle fails, nothing
is printed. Warnings go to standard error.`,
		Example: `  plumbline render . --cluster-label env=prod
  plumbline render . --name shop --path apps/web --kube-version 1.37.2`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("render needs one folder, the repository's root, as in 'plumbline render .'")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.with(args[0], func(t worktree) error {
				objects, err := t.render(cmd.Context(), cmd.ErrOrStderr())
				if errors.Is(err, bundle.ErrOutside) {
					return fmt.Errorf("%w%s", err, t.rootHint())
				} else if err != nil {
					return err
				}
				return printObjects(cmd.OutOrStdout(), objects)
			})
		},
	}
	f.addFlags(cmd.Flags())
	return cmd
}

// render returns the objects of every bundle, or the errors of all that fail.
func (t worktree) render(ctx context.Context, stderr io.Writer) ([]manifest.Object, error) {
	warn := func(warnings ...string) {
		for _, warning := range warnings {
			_, _ = fmt.Fprintln(stderr, "warning:", redact.Printable(warning))
		}
	}
	scan, err := bundle.Discover(ctx, t.files, t.repo)
	if err != nil {
		return nil, err
	}
	warn(scan.Warnings...)
	if len(scan.Bundles) == 0 {
		return nil, fmt.Errorf("there is no bundle in %s; check the folder and --path", t.dir)
	}
	var (
		deployments []*bundle.Deployment
		renders     []*bundle.Rendered
		failures    []error
	)
	for _, b := range scan.Bundles {
		warn(b.Warnings...)
		d, err := b.For(t.cluster)
		if err == nil && d.Excluded {
			warn(fmt.Sprintf("%s: the bundle %s is not deployed on this cluster", b.Position(), b.Name))
			continue
		}
		var rendered *bundle.Rendered
		if err == nil {
			rendered, err = d.Render(ctx, t.env)
		}
		if err != nil {
			failures = append(failures, err)
			continue
		}
		warn(d.OfflineWarnings(rendered)...)
		deployments, renders = append(deployments, d), append(renders, rendered)
	}
	var all []manifest.Object
	scope := bundle.ScopeAmong(renders...)
	for i, d := range deployments {
		if err := renders[i].Place(d.Options, scope); err != nil {
			failures = append(failures, err)
			continue
		}
		all = append(all, renders[i].All()...)
	}
	return all, errors.Join(failures...)
}

// printObjects uses the encoder behind kubectl, which quotes whatever kubectl would misread.
func printObjects(out io.Writer, objects []manifest.Object) error {
	var stream bytes.Buffer
	for _, object := range objects {
		data, err := yaml.Marshal(object.Object)
		if err != nil {
			return fmt.Errorf("%s: %w", object.Position(), err)
		}
		stream.WriteString("---\n")
		stream.Write(data)
	}
	_, err := stream.WriteTo(out)
	return err
}
