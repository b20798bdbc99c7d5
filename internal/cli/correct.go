package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/operate"
)

type correctFlags struct {
	connection              connection
	confirmation            confirmation
	cluster, object, reason string
	timeout                 time.Duration
}

func newCorrectCommand() *cobra.Command {
	var f correctFlags
	cmd := &cobra.Command{
		Use:   "correct [BUNDLE | repo/NAME]",
		Short: "Restore the recorded values of edited or deleted objects, once",
		Long: `correct lists the drift, has the agents undo it, and waits for their answers. It fetches and renders
nothing, and runs no hook. An object that is edited again meanwhile is left alone.

It exits with 1 if a cluster is offline, or if any drift stays, as on a cluster that is paused.`,
		Example: `  plumbline correct shop-web --cluster edge-1
  plumbline correct shop-web --cluster edge-1 --object ConfigMap/shop/settings
  plumbline correct --cluster edge-1
  plumbline correct repo/shop`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeFirst(bundleNames),
		RunE:              f.run,
	}
	addTargetFlags(cmd, &f.connection)
	f.confirmation.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&f.cluster, "cluster", "", "correct only on this cluster; without a name, all of its bundles")
	cmd.Flags().StringVar(&f.object, "object", "", "correct only this object, as KIND/NAMESPACE/NAME or KIND/NAME")
	cmd.Flags().StringVar(&f.reason, "reason", "", "why, for the history")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 30*time.Second, "how long to wait for the agents' answers; 0 does not wait")
	return cmd
}

func (f *correctFlags) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	for _, name := range []string{"cluster", "object"} {
		if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" { // A script's unset variable must not widen the correction.
			return fmt.Errorf("--%s is empty; give a name, or leave the flag out", name)
		}
	}
	if len(args) == 0 && f.cluster == "" {
		return errors.New("name a bundle, a repository or a --cluster; see 'plumbline correct --help'")
	}
	if f.timeout < 0 {
		return errors.New("--timeout must not be negative")
	}
	_, c, err := f.connection.typedClient()
	if err != nil {
		return err
	}
	preview, err := f.preview(cmd, c, args)
	if err != nil {
		return err
	}
	// With nothing to list, Correct writes nothing and says why, which a dry run should say too.
	if len(preview.Concerns(api.ActionCorrect)) > 0 || preview.FromSums {
		if proceed, err := f.confirmation.ask(cmd, c, preview, api.ActionCorrect); !proceed {
			return err
		}
	}
	correction, err := operate.Correct(ctx, c, preview, f.reason)
	if err != nil {
		return err
	}
	result, err := correction.Await(ctx, c, f.timeout)
	p := newPage(cmd.OutOrStdout())
	for _, line := range result.Done {
		p.line("%s", line)
	}
	return errors.Join(p.writeTo(cmd.OutOrStdout()), err)
}

// preview takes a bare name for a bundle if there is one, and else for a repository.
func (f *correctFlags) preview(cmd *cobra.Command, c client.Reader, args []string) (operate.Preview, error) {
	ctx, namespace := cmd.Context(), f.connection.namespace
	if len(args) == 0 {
		return operate.ReadPreview(ctx, c, operate.Target{Kind: operate.Cluster, Namespace: namespace, Name: f.cluster}, f.object)
	}
	name, bare := args[0], !strings.Contains(args[0], "/")
	if bare {
		name = "bundle/" + name
	}
	t, err := operate.Find(ctx, c, namespace, name)
	if err != nil {
		return operate.Preview{}, err
	}
	if bare { // Decided on all clusters, so that a bundle which is not on this one does not stand for its repository.
		everywhere, err := operate.ReadPreview(ctx, c, t, "")
		if err == nil && len(everywhere.Reaches) == 0 && !isBundle(cmd, c, t) && c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: t.Name}, &api.GitRepo{}) == nil {
			t.Kind = operate.Repo
		}
	}
	t.Cluster = f.cluster
	return operate.ReadPreview(ctx, c, t, f.object)
}

func isBundle(cmd *cobra.Command, c client.Reader, t operate.Target) bool {
	return c.Get(cmd.Context(), client.ObjectKey{Namespace: t.Namespace, Name: t.Name}, &api.Bundle{}) == nil
}

// correctCommand returns the command that undoes the drift of a target, where c was used. Without a hub the cluster is empty.
func (c connection) correctCommand(target, cluster string) string {
	words := []string{"plumbline", "correct", shellWord(target)}
	if cluster != "" {
		words = append(words, "--cluster", shellWord(cluster))
	}
	return strings.Join(append(words, c.flags()...), " ")
}

// flags returns the flags that make another command use the same cluster and namespace.
func (c connection) flags() (words []string) {
	if c.namespace != defaultNamespace {
		words = append(words, "-n", shellWord(c.namespace))
	}
	if c.context != "" {
		words = append(words, "--context", shellWord(c.context))
	}
	if c.kubeconfig != "" {
		words = append(words, "--kubeconfig", shellWord(c.kubeconfig))
	}
	return words
}

// shellWord quotes a word if a shell would act on it.
func shellWord(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
