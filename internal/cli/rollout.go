package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/operate"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const rolloutPollInterval = 500 * time.Millisecond

func newRolloutCommand() *cobra.Command {
	var (
		c       connection
		f       rolloutFollower
		timeout time.Duration
	)
	cmd := &cobra.Command{
		Use:   "status NAME",
		Short: "Show how far a rollout has come, and exit 0 only if it is complete",
		Long: "Show how far a rollout has come. The exit status is 0 if it is complete, and 1 if it has failed,\n" +
			"stalled or been rolled back, or is unfinished when the command ends.\n\n" + targetHelp,
		Example: `  plumbline rollout status shop
  plumbline rollout status shop --watch --timeout 30m --commit "$(git rev-parse HEAD)"`,
		Args:    oneTarget,
		PreRunE: func(cmd *cobra.Command, _ []string) error { return requireValue(cmd, "commit") },
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			if timeout < 0 {
				return errors.New("--timeout must not be negative")
			} else if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("timed out after %s", timeout))
				defer cancel()
			}
			if f.cluster, f.target, err = findTarget(ctx, c, args[0]); err != nil {
				return cmp.Or(context.Cause(ctx), err)
			}
			return f.follow(ctx, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().BoolVarP(&f.watch, "watch", "w", false, "wait for the rollout to end, and print each change")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "give up after this long (default: never)")
	cmd.Flags().StringVar(&f.commit, "commit", "", "count only the rollout of this commit of the repository")
	cmd.Flags().BoolVar(&f.requireClusters, "require-clusters", false, "fail, instead of warning, if no cluster is targeted")
	addTargetFlags(cmd, &c)

	// Without RunE, cobra would answer a mistyped subcommand with help and exit status 0.
	parent := &cobra.Command{
		Use: "rollout", Short: "Follow rollouts", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	parent.AddCommand(cmd)
	return parent
}

// rolloutFollower prints a rollout's progress.
type rolloutFollower struct {
	cluster client.Reader
	target  operate.Target
	commit  string
	watch   bool
	// requireClusters makes a rollout to no cluster a failure.
	requireClusters bool

	printed map[operate.Target]operate.Step
	// arrived is set once the repository has been seen at the commit.
	arrived bool
}

// follow returns nil only for a complete rollout. A watch outlasts an API server that is away.
func (f *rolloutFollower) follow(ctx context.Context, stdout, stderr io.Writer) error {
	f.printed = map[operate.Target]operate.Step{}
	for failing := false; ; {
		p, err := operate.ReadProgress(ctx, f.cluster, f.target, f.commit)
		switch {
		case err == nil:
			f.print(stdout, p)
			if p.Untargeted && !f.requireClusters {
				_, _ = fmt.Fprintln(stderr, "warning:", redact.Printable(f.untargeted()))
			}
			if ended, err := f.judge(p); ended {
				return err
			}
		case ctx.Err() != nil:
		case !f.watch || errors.As(err, new(*operate.RefusedError)) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
			return err
		case !failing:
			_, _ = fmt.Fprintln(stderr, "trying again:", redact.Printable(err.Error()))
		}
		if failing = err != nil; kube.Sleep(ctx, rolloutPollInterval) != nil {
			return fmt.Errorf("the rollout of %s is unfinished: %w", f.target, context.Cause(ctx))
		}
	}
}

func (f *rolloutFollower) print(out io.Writer, p operate.Progress) {
	for _, step := range p.Steps {
		if f.printed[step.Target] != step {
			f.printed[step.Target] = step
			line := fmt.Sprintf("%s: %s: %s", step.Target, step.Phase, strings.ReplaceAll(step.Detail, "\n", " "))
			_, _ = fmt.Fprintln(out, redact.Printable(line))
		}
	}
}

func (f *rolloutFollower) untargeted() string {
	return fmt.Sprintf("no cluster is targeted, so %s deploys nothing; check its paths, and its targets against the clusters' labels", f.target)
}

func (f *rolloutFollower) judge(p operate.Progress) (ended bool, err error) {
	switch {
	case p.Untargeted && f.requireClusters:
		return true, errors.New(f.untargeted())
	case p.Phase == api.Complete:
		return true, nil
	case p.Failed():
		return true, fmt.Errorf("the rollout of %s did not complete: %s", f.target, p.Phase)
	case !f.watch:
		return true, fmt.Errorf("the rollout of %s is unfinished; add --watch to wait for it", f.target)
	case f.commit != "" && f.arrived && p.Commit == "":
		return true, fmt.Errorf("the rollout of %s did not complete: another commit has replaced %s", f.target, status.Abbreviate(f.commit))
	}
	f.arrived = p.Commit != ""
	return false, nil
}
