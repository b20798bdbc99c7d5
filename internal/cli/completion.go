package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/redact"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// completionTimeout keeps a cluster that is away from hanging the shell.
const completionTimeout = 10 * time.Second

// nameSource lists what a shell may offer.
type nameSource func(ctx context.Context, c connection) ([]string, error)

// addCompletions teaches cmd, and the commands below it, the names in the cluster and in the kubeconfig.
func addCompletions(cmd *cobra.Command) {
	for flag, source := range map[string]nameSource{
		"context": contextNames, "namespace": namespaceNames, "name": repoNames, "bundle": bundleNames, "cluster": clusterNames,
	} {
		offline := flag == "name" && cmd.Flags().Lookup("namespace") == nil
		if (cmd.Flags().Lookup(flag) != nil || cmd.PersistentFlags().Lookup(flag) != nil) && !offline {
			_ = cmd.RegisterFlagCompletionFunc(flag, complete(source)) // It fails if the command has its own.
		}
	}
	switch {
	case strings.Contains(cmd.Long, targetHelp):
		cmd.ValidArgsFunction = completeFirst(targetNames)
	case cmd.CommandPath() == "plumbline cluster remove":
		cmd.ValidArgsFunction = completeFirst(clusterNames)
	}
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

// completeFirst completes a command's only argument.
func completeFirst(source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, begun string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(source)(cmd, args, begun)
	}
}

// complete offers nothing after a failure, because a shell has no place for an error.
func complete(source nameSource) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, begun string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		var names []string
		if loadSettings(cmd) == nil {
			value := func(flag string) string { return cmd.Flag(flag).Value.String() }
			names, _ = source(ctx, connection{kubeconfig: value("kubeconfig"), context: value("context"), namespace: value("namespace")})
		}
		names = slices.DeleteFunc(names, func(name string) bool {
			unasked := strings.Contains(name, "/") && slices.Contains(names, name[strings.Index(name, "/")+1:]) && !strings.Contains(begun, "/")
			return unasked || !strings.HasPrefix(name, begun) || strings.Contains(name, "\n") || redact.Printable(name) != name
		})
		slices.Sort(names)
		return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
	}
}

func contextNames(_ context.Context, c connection) ([]string, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	config, err := rules.Load()
	if err != nil {
		return nil, err
	}
	return slices.Collect(maps.Keys(config.Contexts)), nil
}

func namespaceNames(ctx context.Context, c connection) ([]string, error) {
	return namesOf(ctx, c, object.NamespaceRef(""), (*corev1.Namespace).GetName)
}

func repoNames(ctx context.Context, c connection) ([]string, error) {
	return namesOf(ctx, c, status.Ref("GitRepo", c.namespace, ""), (*api.GitRepo).GetName)
}

func clusterNames(ctx context.Context, c connection) ([]string, error) {
	return namesOf(ctx, c, status.Ref("Cluster", c.namespace, ""), (*api.Cluster).GetName)
}

// bundleNames returns a hub's bundles and an agent's own.
func bundleNames(ctx context.Context, c connection) ([]string, error) {
	onHub, _ := namesOf(ctx, c, status.Ref("Bundle", c.namespace, ""), (*api.Bundle).GetName) // Either may be forbidden.
	own, err := namesOf(ctx, c, status.Ref(status.DeploymentKind, c.namespace, ""), func(d *api.BundleDeployment) string { return d.Spec.Bundle })
	return append(onHub, own...), err
}

// targetNames returns each name both bare and with its kind.
func targetNames(ctx context.Context, c connection) (all []string, err error) {
	repos, err := repoNames(ctx, c)
	bundles, _ := namesOf(ctx, c, status.Ref("Bundle", c.namespace, ""), (*api.Bundle).GetName) // Only a hub acts on one bundle.
	for kind, names := range map[string][]string{"repo/": repos, "bundle/": bundles} {
		for _, name := range names {
			all = append(all, name, kind+name)
		}
	}
	return all, err
}

func namesOf[T any](ctx context.Context, c connection, ref object.Ref, name func(*T) string) (names []string, err error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	objects, err := list[T](ctx, client, ref, "")
	for _, obj := range objects {
		names = append(names, name(obj))
	}
	return names, err
}

func (c *connection) client() (*kube.Client, error) {
	config, err := c.config()
	if err != nil {
		return nil, err
	}
	return kube.NewClient(config)
}
