package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

const defaultNamespace = "plumbline-system"

// connection holds the flags that choose a cluster.
type connection struct{ kubeconfig, context, namespace string }

func (c *connection) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig file (default: KUBECONFIG, ~/.kube/config, or the pod's account)")
	flags.StringVar(&c.context, "context", "", "context of the kubeconfig to use")
	flags.StringVarP(&c.namespace, "namespace", "n", defaultNamespace, "the agent's namespace, which holds its GitRepos, status and records")
}

func (c *connection) config() (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = c.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: c.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; set KUBECONFIG or --kubeconfig")
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	// Concurrency bounds the load, and the server's 429s are honoured.
	config.QPS, config.UserAgent = -1, "plumbline"
	config.WarningHandler = rest.NoWarnings{} // A warning can quote a Secret's value.
	config.Wrap(redact.Refusals)
	return config, nil
}

// typedClient returns a client for Plumbline's own resources.
func (c *connection) typedClient() (*rest.Config, client.Client, error) {
	config, err := c.config()
	if err != nil {
		return nil, nil, err
	}
	config.Timeout = 30 * time.Second // The client's discovery takes no context.
	scheme := runtime.NewScheme()
	if err := errors.Join(api.AddToScheme(scheme), authenticationv1.AddToScheme(scheme)); err != nil {
		return nil, nil, err
	}
	typed, err := client.New(config, client.Options{Scheme: scheme})
	return config, typed, err
}
