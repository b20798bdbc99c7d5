package lint

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
)

// variant is a bundle on one cluster. With neither an error nor a render, it is excluded there.
type variant struct {
	// label names the entry of fleet.yaml that the cluster was made up for, if it was.
	label      string
	cluster    bundle.Cluster
	deployment *bundle.Deployment
	render
	// objects have their namespaces, and include no hook.
	objects []manifest.Object
}

type render struct {
	rendered *bundle.Rendered
	err      error
}

// renderKey is equal for deployments that render alike.
type renderKey struct{ bundle, customized, inputs string }

type scope = func(schema.GroupVersionKind) (namespaced bool, err error)

// variantsOf renders a bundle for the configured cluster, which comes first, and then for one
// cluster for each of its overrideTargets and customizations.
func (c *checker) variantsOf(ctx context.Context, b *bundle.Bundle) []*variant {
	variants := []*variant{c.variant(ctx, b, "", c.Cluster, b.For)}
	for i, target := range b.OverrideTargets {
		variants = append(variants, c.variant(ctx, b, fmt.Sprintf("overrideTargets[%d]", i), target.Example(c.Cluster), b.For))
	}
	for _, custom := range b.Customizations() {
		variants = append(variants, c.variant(ctx, b, custom.Key, custom.Example(c.Cluster), custom.For))
	}
	return variants
}

func (c *checker) variant(ctx context.Context, b *bundle.Bundle, label string, cluster bundle.Cluster, deploy func(bundle.Cluster) (*bundle.Deployment, error)) *variant {
	v := &variant{label: label, cluster: cluster}
	if v.deployment, v.err = deploy(cluster); v.err != nil || v.deployment.Excluded {
		return v
	}
	key := renderKey{bundle: b.Name, customized: v.deployment.Customized()}
	if v.deployment.Helm() { // Only values can depend on the cluster's description.
		if key.inputs, v.err = v.deployment.Inputs(ctx, c.Env); v.err != nil {
			return v
		}
	}
	var done bool
	if v.render, done = c.renders[key]; !done {
		v.rendered, v.err = v.deployment.Render(ctx, c.Env)
		c.renders[key] = v.render
	}
	return v
}

func (c *checker) learnScopes() {
	var all []*bundle.Rendered
	for _, r := range c.renders {
		if r.err == nil {
			all = append(all, r.rendered)
		}
	}
	c.scope = bundle.ScopeAmong(all...)
}

func (c *checker) place(v *variant) {
	if v.rendered == nil {
		return
	}
	// Variants that share a render have the same namespace, so placing it again changes nothing.
	if v.err = v.rendered.Place(v.deployment.Options, c.scope); v.err == nil {
		v.objects = v.rendered.Objects
	}
}
