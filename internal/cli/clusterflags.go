package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// clusterFlags describe a cluster to targets and to value templates.
type clusterFlags struct {
	set                                      *pflag.FlagSet
	name, namespace, valuesFile              string
	labels, annotations, groups, groupLabels []string
}

func (c *clusterFlags) addFlags(flags *pflag.FlagSet) {
	f := pflag.NewFlagSet("cluster", pflag.ContinueOnError)
	f.SortFlags = false
	f.StringVar(&c.name, "cluster-name", grant.LocalName, "name of the cluster")
	f.StringArrayVar(&c.labels, "cluster-label", nil, "label of the cluster, as key=value; repeatable")
	f.StringArrayVar(&c.annotations, "cluster-annotation", nil, "annotation of the cluster, as key=value; repeatable")
	f.StringArrayVar(&c.groups, "cluster-group", nil, "group that contains the cluster; repeatable")
	f.StringArrayVar(&c.groupLabels, "cluster-group-label", nil, "label of such a group, as group:key=value; repeatable")
	f.StringVar(&c.valuesFile, "cluster-values-file", "", "YAML file that value templates see as .ClusterValues")
	f.StringVar(&c.namespace, "cluster-namespace", grant.LocalNamespace, "what value templates see as .ClusterNamespace")
	c.set = f
	flags.AddFlagSet(f)
}

// given reports whether the user has described a cluster.
func (c *clusterFlags) given() (given bool) {
	c.set.VisitAll(func(flag *pflag.Flag) { given = given || flag.Changed })
	return given
}

func (c *clusterFlags) cluster() (cluster bundle.Cluster, err error) {
	cluster = bundle.Cluster{Name: c.name, Namespace: c.namespace}
	if cluster.Labels, err = pairs("cluster-label", c.labels); err != nil {
		return cluster, err
	}
	if cluster.Annotations, err = pairs("cluster-annotation", c.annotations); err != nil {
		return cluster, err
	}
	if cluster.Groups, err = c.clusterGroups(); err != nil {
		return cluster, err
	}
	cluster.Values, err = c.values()
	return cluster, err
}

// over returns a cluster with each part replaced that a flag was given for. flagged is the result of cluster.
func (c *clusterFlags) over(cluster, flagged bundle.Cluster) bundle.Cluster {
	for name, set := range map[string]func(){
		"cluster-name":        func() { cluster.Name = flagged.Name },
		"cluster-namespace":   func() { cluster.Namespace = flagged.Namespace },
		"cluster-label":       func() { cluster.Labels = flagged.Labels },
		"cluster-annotation":  func() { cluster.Annotations = flagged.Annotations },
		"cluster-group":       func() { cluster.Groups = flagged.Groups },
		"cluster-group-label": func() { cluster.Groups = flagged.Groups },
		"cluster-values-file": func() { cluster.Values = flagged.Values },
	} {
		if c.set.Changed(name) {
			set()
		}
	}
	return cluster
}

// clusterGroups includes a group that only a label names.
func (c *clusterFlags) clusterGroups() ([]bundle.Group, error) {
	var groups []bundle.Group
	labelsOf := func(name string) map[string]string {
		i := slices.IndexFunc(groups, func(g bundle.Group) bool { return g.Name == name })
		if i < 0 {
			i, groups = len(groups), append(groups, bundle.Group{Name: name, Labels: map[string]string{}})
		}
		return groups[i].Labels
	}
	for _, name := range c.groups {
		labelsOf(name)
	}
	for _, label := range c.groupLabels {
		name, pair, _ := strings.Cut(label, ":")
		key, value, ok := strings.Cut(pair, "=")
		if !ok || name == "" || key == "" {
			return nil, fmt.Errorf("--cluster-group-label: %q is not group:key=value", label)
		}
		labelsOf(name)[key] = value
	}
	return groups, nil
}

func (c *clusterFlags) values() (map[string]any, error) {
	data, err := readIfSet("cluster-values-file", c.valuesFile)
	if err != nil || data == nil {
		return nil, err
	}
	var value any
	document, err := yamlfile.ParseOne(c.valuesFile, data)
	if err == nil {
		value, err = document.Value()
	}
	values, isMap := value.(map[string]any)
	if err == nil && !isMap {
		err = document.Errorf(nil, "the values must be a mapping, not %s", yamlfile.Describe(value))
	}
	if err == nil {
		err = errors.Join(document.RespelledVersions()...)
	}
	if err != nil {
		return nil, fmt.Errorf("--cluster-values-file: %w", err)
	}
	return values, nil
}
