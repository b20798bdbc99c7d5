package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plumbline-gitops/plumbline/internal/cli/lint"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// lintReport is what `lint -o json` prints.
type lintReport struct {
	Findings []lint.Finding `json:"findings"`
	Errors   int            `json:"errors"`
	Warnings int            `json:"warnings"`
	Notes    int            `json:"notes"`
}

type lintFlags struct {
	worktreeFlags
	output string
	strict bool
}

func newLintCommand() *cobra.Command {
	var f lintFlags
	cmd := &cobra.Command{
		Use:   "lint [DIR]",
		Short: "Check a repository, with no cluster",
		Long: `Lint checks the repository whose root is DIR, or else the current folder. It renders each bundle for
the described cluster and for each of its customizations, and looks for unknown keys, rules that
match nothing, objects in two bundles and faulty dependencies.

It exits with 1 on errors, and with --strict on warnings too. Notes, which name the places where
Plumbline differs from Fleet, never fail.`,
		Example: `  plumbline lint
  plumbline lint . --name shop --strict -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.output != "text" && f.output != "json" {
				return fmt.Errorf("--output: %q is not text or json", f.output)
			}
			return f.with(append(args, ".")[0], func(t worktree) error { return f.run(cmd, t) })
		},
	}
	cmd.Flags().BoolVar(&f.strict, "strict", false, "exit with 1 on warnings too")
	cmd.Flags().StringVarP(&f.output, "output", "o", "text", "text or json")
	f.addFlags(cmd.Flags())
	return cmd
}

func (f *lintFlags) run(cmd *cobra.Command, t worktree) error {
	findings, err := lint.Check(cmd.Context(), t.files, lint.Config{Repo: t.repo, Cluster: t.cluster, Described: f.cluster.given(), Env: t.env})
	if err != nil {
		return err
	}
	count := map[lint.Severity]int{}
	for _, finding := range findings {
		count[finding.Severity]++
	}
	r := lintReport{findings, count[lint.Error], count[lint.Warning], count[lint.Note]}
	if err := r.print(cmd.OutOrStdout(), f.output); err != nil {
		return err
	}
	switch {
	case slices.ContainsFunc(findings, func(finding lint.Finding) bool { return finding.Outside }):
		return errors.New("the repository has errors" + t.rootHint())
	case r.Errors > 0:
		return errors.New("the repository has errors")
	case r.Warnings > 0 && f.strict:
		return errors.New("the repository has warnings, and --strict is set")
	}
	return nil
}

func (r lintReport) print(out io.Writer, format string) error {
	if format == "json" {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(r)
	}
	var text strings.Builder
	for _, f := range r.Findings {
		line := fmt.Sprintf("%s: %s: %s", f.Position(), f.Severity, f.Message)
		text.WriteString(strings.ReplaceAll(redact.Printable(line), "\n", `\n`) + "\n")
	}
	counted := func(n int, severity lint.Severity) string {
		if n == 1 {
			return "1 " + string(severity)
		}
		return fmt.Sprintf("%d %ss", n, severity)
	}
	_, err := fmt.Fprintf(out, "%s%s, %s, %s\n", &text, counted(r.Errors, lint.Error), counted(r.Warnings, lint.Warning), counted(r.Notes, lint.Note))
	return err
}
