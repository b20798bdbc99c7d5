// Package cli holds the commands of the plumbline program.
package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// Main runs the program and returns its exit status.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		_, _ = fmt.Fprintln(stderr, "plumbline:", redact.Printable(err.Error()))
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "plumbline",
		Short: "A GitOps agent for Kubernetes whose verdict can be trusted",
		Long: `Plumbline deploys a git repository to Kubernetes, and says truly whether the cluster still matches it.

Every flag can also be set as a variable (--poll-interval is PLUMBLINE_POLL_INTERVAL) or as a key
in the file that --config names. A flag wins over a variable, and a variable over the file.`,
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return loadSettings(cmd) },
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.PersistentFlags().String("config", "", "YAML, JSON or TOML file whose keys are the names of flags")
	root.AddCommand(newHubCommand(), newClusterCommand())
	root.AddCommand(newAgentCommand(), newStatusCommand(), newRenderCommand(), newLintCommand())
	root.AddCommand(newOperateCommands()...)
	return root
}
