// Package lint checks a repository with no cluster.
package lint

import (
	"context"
	"errors"
	"io/fs"
	"reflect"
	"slices"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// Config says what to check a tree for.
type Config struct {
	Repo    bundle.Repo
	Cluster bundle.Cluster
	// Described means that Cluster is a real one, so that whatever fails for it is an error.
	Described bool
	Env       bundle.Env
}

// Check renders each bundle for the cluster and for each of its customizations. It returns the
// findings sorted by place, each once. The error means that the tree could not be checked.
func Check(ctx context.Context, tree fs.FS, config Config) ([]Finding, error) {
	scan, err := bundle.Discover(ctx, tree, config.Repo)
	if err != nil {
		return nil, err
	}
	c := &checker{Config: config, tree: tree, bundles: scan.Bundles, renders: map[renderKey]render{}, findings: []Finding{}}
	root := bundle.Position{File: "."}
	if len(scan.Bundles) == 0 {
		c.add(Error, root, "there is no bundle here; check the folder and the paths")
	}
	for _, warning := range scan.Warnings {
		c.addLocated(Warning, root, warning)
	}
	c.addDifferences(scan.Differences)

	variants := make([][]*variant, len(scan.Bundles))
	for i, b := range scan.Bundles {
		variants[i] = c.variantsOf(ctx, b)
	}
	// A definition in one bundle decides the scope of objects in another, so all render first.
	c.learnScopes()
	clusters := []bundle.Cluster{config.Cluster}
	for i, b := range scan.Bundles {
		c.checkBundle(ctx, b, variants[i])
		for _, v := range variants[i] {
			if !slices.ContainsFunc(clusters, func(known bundle.Cluster) bool { return reflect.DeepEqual(known, v.cluster) }) {
				clusters = append(clusters, v.cluster)
			}
		}
	}
	c.checkClaims(ctx, clusters)
	c.checkDependencies()
	slices.SortFunc(c.findings, compare)
	return slices.Compact(c.findings), ctx.Err()
}

type checker struct {
	Config
	tree     fs.FS
	bundles  []*bundle.Bundle
	renders  map[renderKey]render
	scope    scope
	findings []Finding
}

func (c *checker) add(severity Severity, at bundle.Position, message string) {
	c.findings = append(c.findings, Finding{Severity: severity, File: at.File, Line: at.Line, Message: message})
}

func (c *checker) addLocated(severity Severity, fallback bundle.Position, message string) {
	at, message := locate(c.tree, message, fallback)
	c.add(severity, at, message)
}

func (c *checker) addDifferences(differences []bundle.Difference) {
	for _, d := range differences {
		c.add(Note, d.Position, d.Message)
	}
}

func (c *checker) checkBundle(ctx context.Context, b *bundle.Bundle, variants []*variant) {
	for _, warning := range b.Warnings {
		c.addLocated(Warning, b.Position(), warning)
	}
	for _, custom := range b.Customizations() {
		if custom.HiddenBy != "" {
			c.add(Warning, custom.Position, custom.Key+" is never used, because "+custom.HiddenBy+" matches first; move it up, or set targetCustomizationMode: AllMatches")
		}
	}
	for _, v := range variants {
		c.place(v)
		if v.rendered == nil {
			continue
		}
		for _, warning := range v.deployment.OfflineWarnings(v.rendered) {
			severity := Warning
			if slices.Contains(v.rendered.Unread, warning) {
				severity = Note
			}
			c.addLocated(severity, b.Position(), warning)
		}
		c.addDifferences(v.deployment.Differences(ctx))
	}
	c.reportFailures(b, variants)
	c.checkRules(variants)
}

// reportFailures reports each fault once, with the first variant that meets it. A fault that a
// real cluster might not meet is a warning.
func (c *checker) reportFailures(b *bundle.Bundle, variants []*variant) {
	count, customizationWorks := map[string]int{}, false
	for _, v := range variants {
		if v.err != nil {
			count[v.err.Error()]++
		}
		customizationWorks = customizationWorks || v.label != "" && len(v.objects) > 0
	}
	for i, v := range variants {
		if v.err == nil || count[v.err.Error()] == 0 {
			continue
		}
		severity, message := Error, v.err.Error()
		alone := count[message] == 1
		count[message] = 0
		if v.label != "" {
			message += " [with " + v.label + "]"
		}
		switch isReal := i == 0 && c.Described; {
		case errors.Is(v.err, bundle.ErrValuesUnread), errors.Is(v.err, bundle.ErrUndecrypted):
			severity = Warning
		case isReal:
		case errors.Is(v.err, bundle.ErrUndescribed):
			severity, message = Warning, message+"; to check this bundle, describe a cluster with the --cluster flags"
		case i == 0 && alone && customizationWorks:
			severity, message = Warning, message+" [on a cluster that no customization is written for]"
		}
		at, message := locate(c.tree, message, b.Position())
		c.findings = append(c.findings, Finding{severity, at.File, at.Line, message, errors.Is(v.err, bundle.ErrOutside)})
	}
}
