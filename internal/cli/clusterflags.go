package cli

import (
	"github.com/spf13/pflag"

	"github.com/plumbline-gitops/plumbline/internal/bundle"
)

// clusterFlags describe a cluster to targets and to value templates.
type clusterFlags struct {
	name   string
	labels []string
}

func (c *clusterFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.name, "cluster-name", "local", "name of the cluster")
	flags.StringArrayVar(&c.labels, "cluster-label", nil, "label of the cluster, as key=value; repeatable")
}

func (c *clusterFlags) cluster() (bundle.Cluster, error) {
	labels, err := pairs("cluster-label", c.labels)
	return bundle.Cluster{Name: c.name, Labels: labels}, err
}
