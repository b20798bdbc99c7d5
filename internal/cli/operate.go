package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline-gitops/plumbline/internal/operate"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

const targetHelp = "NAME is repo/NAME, bundle/NAME, or a bare name: a repository if there is one, and else a bundle."

type operation func(context.Context, client.Client, operate.Target) (operate.Result, error)

func newOperateCommands() []*cobra.Command {
	return []*cobra.Command{
		newOperation("pause", "Hold a repository or a bundle where it is, and stop its corrections", operate.Pause),
		newOperation("resume", "Let a paused repository or bundle go on", operate.Resume),
		newOperation("sync", "Fetch, render and apply a repository or a bundle again", operate.Sync),
		newRollbackCommand(),
		newRolloutCommand(),
	}
}

func newRollbackCommand() *cobra.Command {
	var (
		to   string
		undo bool
	)
	cmd := newOperation("rollback", "Return to an earlier commit, until a new commit changes the bundle",
		func(ctx context.Context, c client.Client, t operate.Target) (operate.Result, error) {
			if undo {
				return operate.UndoRollback(ctx, c, t)
			}
			return operate.Rollback(ctx, c, t, to)
		})
	cmd.Long += "\nFor a repository, the bundles that its newest change touched go back; with --to, all that changed since."
	cmd.Example += "\n  plumbline rollback shop --to 3f2a9c1\n  plumbline rollback shop --undo"
	cmd.Flags().StringVar(&to, "to", "", "commit from the history to return to (default: the last good one)")
	cmd.Flags().BoolVar(&undo, "undo", false, "end a rollback, so that the newest commit rolls out again")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if undo && to != "" {
			return errors.New("--to starts a rollback and --undo ends one; give one of them")
		}
		return requireValue(cmd, "to")
	}
	return cmd
}

// requireValue catches a script's unset variable, which would otherwise select the flag's default.
func requireValue(cmd *cobra.Command, name string) error {
	if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
		return fmt.Errorf("--%s is empty; give a commit, or leave the flag out", name)
	}
	return nil
}

func newOperation(verb, short string, run operation) *cobra.Command {
	var c connection
	cmd := &cobra.Command{
		Use:     verb + " NAME",
		Short:   short,
		Long:    short + ".\n\n" + targetHelp,
		Example: fmt.Sprintf("  plumbline %[1]s shop\n  plumbline %[1]s bundle/shop-web", verb),
		Args:    oneTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, target, err := findTarget(cmd.Context(), c, args[0])
			if err != nil {
				return err
			}
			result, err := run(cmd.Context(), cluster, target)
			for _, line := range result.Done {
				_, _ = fmt.Fprintln(cmd.OutOrStdout(), redact.Printable(line))
			}
			for _, line := range result.Notes {
				_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "note:", redact.Printable(line))
			}
			return err
		},
	}
	addTargetFlags(cmd, &c)
	return cmd
}

func addTargetFlags(cmd *cobra.Command, c *connection) {
	c.addFlags(cmd.Flags())
	cmd.Flag("namespace").Usage = "the namespace of the GitRepo"
}

func oneTarget(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("name one repository or bundle; see '%s --help'", cmd.CommandPath())
	}
	return nil
}

func findTarget(ctx context.Context, c connection, name string) (cluster client.Client, target operate.Target, err error) {
	if _, cluster, err = c.typedClient(); err != nil {
		return nil, target, err
	}
	target, err = operate.Find(ctx, cluster, c.namespace, name)
	return cluster, target, err
}
