package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline-gitops/plumbline/internal/operate"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

const targetHelp = "NAME is repo/NAME, bundle/NAME, or a bare name: a repository if there is one, and else a bundle."

type operation func(context.Context, client.Client, operate.Target, operate.Options) (operate.Result, error)

func newOperateCommands() []*cobra.Command {
	return []*cobra.Command{
		newPauseCommand(),
		forWholeCluster(newOperation("resume", "Let a paused repository, bundle or cluster go on", operate.Resume)),
		newCorrectCommand(),
		newSyncCommand(),
		newRollbackCommand(),
		newRolloutCommand(),
	}
}

func newSyncCommand() *cobra.Command {
	var (
		cmd   *cobra.Command
		first confirmation
	)
	cmd = newOperation("sync", "Fetch, render and apply a repository or a bundle again",
		func(ctx context.Context, c client.Client, t operate.Target, o operate.Options) (operate.Result, error) {
			if proceed, err := first.askToSync(cmd, c, t); !proceed {
				return operate.Result{}, err
			}
			return operate.Sync(ctx, c, t, o)
		})
	cmd.Long += "\nIt says first which edits it overwrites, which hooks it runs and which clusters cannot act now, and on a terminal it asks." +
		"\nTo undo edits and nothing else, use 'plumbline correct'."
	first.addFlags(cmd.Flags())
	return cmd
}

func newPauseCommand() *cobra.Command {
	var (
		length, until string
		end           time.Time
	)
	cmd := forWholeCluster(newOperation("pause", "Hold a repository, a bundle or a cluster where it is, and stop its corrections",
		func(ctx context.Context, c client.Client, t operate.Target, o operate.Options) (operate.Result, error) {
			o.Until = end
			return operate.Pause(ctx, c, t, o)
		}))
	cmd.Example += "\n  plumbline pause shop --cluster edge-1 --reason 'hotfix by hand' --for 2h"
	cmd.Flags().StringVar(&length, "for", "", "end the pause by itself after this time, such as 90m or 3d")
	cmd.Flags().StringVar(&until, "until", "", "end the pause by itself at this time, such as 2030-01-31T06:00:00Z")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch timed, dated := cmd.Flag("for").Changed, cmd.Flag("until").Changed; {
		case timed && dated:
			return errors.New("--for and --until both end the pause; give one of them")
		case timed:
			span, ok := parseSpan(length)
			if !ok || span < time.Second {
				return fmt.Errorf("--for: %q is not a length of at least 1s, such as 90m or 3d; for a pause without an end, leave the flag out", length)
			}
			end = time.Now().Add(span)
		case dated:
			if end = parseTime(until, time.Local); end.IsZero() || end.UTC().Year() > 9999 {
				return fmt.Errorf("--until: %q is not a time such as 2030-01-31T06:00:00Z; for a length of time, use --for", until)
			}
		}
		return nil
	}
	return cmd
}

// forWholeCluster lets --cluster stand in the place of the name.
func forWholeCluster(cmd *cobra.Command) *cobra.Command {
	verb := cmd.Name()
	cmd.Use = verb + " [NAME]"
	cmd.Long += "\nWith --cluster and no NAME, it acts on the whole cluster."
	cmd.Example += "\n  plumbline " + verb + " --cluster edge-1"
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && cmd.Flag("cluster").Changed {
			return nil
		}
		return oneTarget(cmd, args)
	}
	return cmd
}

func newRollbackCommand() *cobra.Command {
	var (
		to   string
		undo bool
	)
	cmd := newOperation("rollback", "Return to an earlier commit, until a new commit changes the bundle",
		func(ctx context.Context, c client.Client, t operate.Target, o operate.Options) (operate.Result, error) {
			if undo {
				return operate.UndoRollback(ctx, c, t, o)
			}
			o.To = to
			return operate.Rollback(ctx, c, t, o)
		})
	cmd.Long += "\nFor a repository, the bundles that its newest change touched go back; with --to, all that changed since."
	cmd.Example += "\n  plumbline rollback shop --to 3f2a9c1\n  plumbline rollback shop --undo"
	cmd.Flags().StringVar(&to, "to", "", "commit from the history to return to (default: the last good one that nobody has rolled back)")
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
	var (
		c       connection
		cluster string
		options operate.Options
	)
	cmd := &cobra.Command{
		Use:     verb + " NAME",
		Short:   short,
		Long:    short + ".\n\n" + targetHelp,
		Example: fmt.Sprintf("  plumbline %[1]s shop\n  plumbline %[1]s bundle/shop-web --cluster edge-1", verb),
		Args:    oneTarget,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flag("cluster").Changed && cluster == "" {
				return errors.New("--cluster is empty; name a cluster, or leave the flag out to act on all")
			}
			server, targets, err := findTargets(cmd.Context(), c, args, cluster)
			if err != nil {
				return err
			}
			var failures []error
			for _, target := range targets {
				result, err := run(cmd.Context(), server, target, options)
				printResult(cmd, result)
				failures = append(failures, err)
			}
			return errors.Join(failures...)
		},
	}
	cmd.Flags().StringVar(&cluster, "cluster", "", "act only on this cluster")
	cmd.Flags().StringVar(&options.Reason, "reason", "", "why, for others to read")
	addTargetFlags(cmd, &c)
	return cmd
}

func printResult(cmd *cobra.Command, result operate.Result) {
	for _, line := range result.Done {
		_, _ = fmt.Fprintln(cmd.OutOrStdout(), redact.Printable(line))
	}
	for _, line := range result.Notes {
		_, _ = fmt.Fprintln(cmd.ErrOrStderr(), "note:", redact.Printable(line))
	}
}

// findTargets returns what a name stands for on a cluster, or without a name the whole cluster.
func findTargets(ctx context.Context, c connection, args []string, cluster string) (client.Client, []operate.Target, error) {
	if len(args) > 0 {
		server, target, err := findTarget(ctx, c, args[0])
		target.Cluster = cluster
		return server, []operate.Target{target}, err
	}
	_, server, err := c.typedClient()
	if err != nil {
		return nil, nil, err
	}
	targets, err := operate.WholeCluster(ctx, server, c.namespace, cluster)
	return server, targets, err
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
