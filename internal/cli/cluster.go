package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
)

func newClusterCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cluster", Short: "Add clusters to a hub, and remove them", Args: cobra.NoArgs}
	cmd.AddCommand(newClusterAddCommand(), newClusterRemoveCommand())
	return cmd
}

// invitation is what an agent needs to join, in the shape of the chart's values.
type invitation struct {
	URL   string `json:"url"`
	CA    string `json:"ca,omitempty"`
	Token string `json:"token"`
}

type clusterAddFlags struct {
	connection          connection
	labels              []string
	lifetime            time.Duration
	url, caFile, output string
}

func newClusterAddCommand() *cobra.Command {
	var f clusterAddFlags
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Invite a cluster, and print what its agent is installed with",
		Long: `Add creates a Cluster on the hub, and prints a short-lived token that one agent can use once.

For a Cluster that exists it prints a new token. The agent that uses it replaces the one before,
whose credentials then end. Once an agent has joined, add refuses to change the Cluster's labels.`,
		Example: `  plumbline cluster add edge-1 --label env=prod > edge-1.yaml
  plumbline cluster add edge-1 -o config > edge-1.yaml && plumbline agent --config edge-1.yaml --context edge-1`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&f.labels, "label", nil, "label of the cluster, as key=value; repeatable")
	flags.DurationVar(&f.lifetime, "ttl", 15*time.Minute, "how long the token can be used, at most 24h")
	flags.StringVar(&f.url, "hub-url", "", "URL at which agents reach the hub's API server (default: the kubeconfig's)")
	flags.StringVar(&f.caFile, "hub-ca-file", "", "file with that server's certificate authority (default: the kubeconfig's)")
	flags.StringVarP(&f.output, "output", "o", "values", "values for the agent's Helm chart, config for 'plumbline agent --config', or token")
	f.connection.addFlags(flags)
	return cmd
}

func (f *clusterAddFlags) run(cmd *cobra.Command, name string) error {
	labels, err := pairs("label", f.labels)
	switch {
	case err != nil:
		return err
	case f.lifetime < time.Second || f.lifetime > join.MaxLifetime:
		return errors.New("--ttl must be between 1s and 24h")
	case f.output != "values" && f.output != "config" && f.output != "token":
		return fmt.Errorf("--output: %q is not values, config or token", f.output)
	}
	config, c, err := f.connection.typedClient()
	if err != nil {
		return err
	}
	ca, err := readIfSet("hub-ca-file", f.caFile)
	if err := errors.Join(err, rest.LoadTLSFiles(config)); err != nil {
		return err
	}
	token, err := join.Invite(cmd.Context(), c, f.connection.namespace, name, labels, f.lifetime)
	if err != nil {
		return explainMissingHub(err)
	}
	in := invitation{URL: cmp.Or(f.url, config.Host), CA: cmp.Or(string(ca), string(config.CAData)), Token: token.Encode()}
	text := []byte(in.Token + "\n")
	switch f.output {
	case "values":
		text, err = yaml.Marshal(map[string]invitation{"hub": in})
	case "config":
		text, err = yaml.Marshal(map[string]string{"hub-url": in.URL, "hub-ca": in.CA, "hub-token": in.Token})
	}
	if err != nil {
		return err
	}
	cmd.PrintErrf("Cluster %s can join once, in the next %s. Keep this output secret until then.\n", name, f.lifetime)
	if u, err := url.Parse(in.URL); err == nil && (net.ParseIP(u.Hostname()).IsLoopback() || strings.EqualFold(u.Hostname(), "localhost")) {
		cmd.PrintErrln("The hub's URL is on loopback. For an agent on another machine, set --hub-url.")
	}
	_, err = cmd.OutOrStdout().Write(text)
	return err
}

func newClusterRemoveCommand() *cobra.Command {
	var c connection
	cmd := &cobra.Command{
		Use:     "remove NAME",
		Short:   "End a cluster's access to the hub; what is deployed on it stays",
		Example: `  plumbline cluster remove edge-1`,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, hub, err := c.typedClient()
			if err != nil {
				return err
			}
			cluster := &api.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: args[0]}}
			if err := hub.Delete(cmd.Context(), cluster); err != nil {
				return explainMissingHub(err)
			}
			err = wait.PollUntilContextTimeout(cmd.Context(), 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
				err := hub.Get(ctx, client.ObjectKeyFromObject(cluster), cluster)
				return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
			})
			if err != nil {
				return fmt.Errorf("the cluster's access has not ended yet; check that 'plumbline hub' runs: %w", err)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Cluster %s no longer has access. What is deployed on it stays.\n", args[0])
			return err
		},
	}
	c.addFlags(cmd.Flags())
	return cmd
}

func explainMissingHub(err error) error {
	if meta.IsNoMatchError(err) {
		return errors.New("this cluster has no hub; start 'plumbline hub' there, or choose the hub's cluster with --context")
	}
	return err
}
