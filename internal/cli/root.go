// Package cli holds the commands of the plumbline program.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// Main runs the program and returns its exit status.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errChanges):
		return 1
	}
	_, _ = fmt.Fprintln(stderr, "plumbline:", redact.Printable(err.Error()+nextStep(err)))
	if cmd.Annotations[comparesAnnotation] != "" {
		return 2
	}
	return 1
}

// comparesAnnotation marks a command that exits as diff(1) does: with 1 for errChanges, and with 2 for any other error.
const comparesAnnotation = "compares"

var errChanges = errors.New("there are changes")

// nextStep returns a hint for the failures that any command can meet at an API server.
func nextStep(err error) string {
	if request, ok := errors.AsType[*url.Error](err); ok && !errors.Is(err, context.Canceled) {
		if u, err := url.Parse(request.URL); err == nil && apiPath.MatchString(u.Path) {
			return "\nhint: the cluster at " + u.Host + " cannot be reached; check --context, --kubeconfig and the network"
		}
	}
	switch {
	case apierrors.IsUnauthorized(err):
		return "\nhint: the cluster does not accept the kubeconfig's credentials; sign in again, or check --context"
	case apierrors.IsForbidden(err):
		return "\nhint: check -n and --context; 'kubectl auth can-i --list' shows what you may do"
	}
	return ""
}

var apiPath = regexp.MustCompile(`(^|/)(apis?|version)(/v1(/|$)|/[^/]+/v\d|$)`)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "plumbline",
		Short: "A GitOps agent for Kubernetes whose verdict can be trusted",
		Long: `Plumbline deploys a git repository to Kubernetes, and says truly whether the cluster still matches it.

Every flag can also be set as a variable (--poll-interval is PLUMBLINE_POLL_INTERVAL) or as a key
in the file that --config names. A flag wins over a variable, and a variable over the file.`,
		Example: `  plumbline status --watch
  plumbline explain shop-web
  plumbline diff`,
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if n := cmd.InheritedFlags().Lookup("namespace"); n != nil && n.Changed && cmd.Flag("target-namespace") != nil {
				return fmt.Errorf("%s uses no cluster, so -n has no effect; to place the objects, use --target-namespace", cmd.Name())
			}
			return loadSettings(cmd)
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	root.PersistentFlags().String("config", "", "YAML, JSON or TOML file whose keys are the names of flags")
	// As in kubectl, every command takes these. One that uses a cluster has its own, which shadow them.
	new(connection).addFlags(root.PersistentFlags())
	root.AddCommand(newHubCommand(), newUICommand(), newClusterCommand(), newVersionCommand())
	root.AddCommand(newAgentCommand(), newStatusCommand(), newRenderCommand(), newLintCommand())
	root.AddCommand(newOperateCommands()...)
	root.AddCommand(newDiffCommand(), newExplainCommand(), newHistoryCommand())
	addCompletions(root)
	return root
}
