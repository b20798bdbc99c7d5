package bundle

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"sync"

	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

const defaultMaxHistory = 2

// Deployment is one bundle on one cluster. It is safe for concurrent use.
type Deployment struct {
	Options Options
	// Excluded means that doNotDeploy or overrideTargets keeps the bundle off the cluster.
	// Such a deployment cannot be rendered.
	Excluded bool

	bundle  *Bundle
	cluster Cluster
	// layers are the top level of fleet.yaml, and then the customizations in use.
	layers []*settings
	renderer
	expansions expansions
	// unencrypted holds the git blob ids of the files that are known not to be encrypted.
	unencrypted sync.Map
}

// For returns the bundle as one cluster gets it. It lists folders, and renders nothing.
// The error is the bundle's Err, or says that a match is unknown, or that a chart, kustomization
// or overlay is not there.
func (b *Bundle) For(c Cluster) (*Deployment, error) {
	if b.Err != nil {
		return nil, b.Err
	}
	targeted := Known(len(b.OverrideTargets) == 0).Or(MatchAny(b.OverrideTargets, c))
	if doubt := targeted.Doubt(); doubt != nil {
		return nil, b.config.document.Errorf([]any{"overrideTargets"}, "overrideTargets: %w", doubt)
	}
	if doubt := b.Doubt(c); doubt != nil {
		return nil, doubt
	}
	return b.deployment(c, targeted.No(), func(custom *customization) bool { return custom.Match(c).Yes() })
}

func (b *Bundle) deployment(c Cluster, excluded bool, matches func(*customization) bool) (*Deployment, error) {
	own := *b
	own.files = b.files.Copy() // MoveTo must leave the bundle where it is.
	d := &Deployment{Excluded: excluded, bundle: &own, cluster: c, layers: []*settings{&b.config.settings}}
	for _, custom := range b.config.customizations() {
		if !matches(custom) {
			continue
		}
		d.layers = append(d.layers, &custom.settings)
		d.Excluded = d.Excluded || custom.DoNotDeploy
		if b.config.TargetCustomizationMode != allMatches {
			break
		}
	}
	d.Options = d.mergeOptions()
	if !d.Excluded {
		if err := d.chooseRenderer(); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// MoveTo makes the deployment read the tree of b from now on, if b is Unchanged from its own bundle.
// A deployment that is kept from commit to commit then holds no old tree in memory. It may be in use.
func (d *Deployment) MoveTo(b *Bundle) bool {
	return b.origin == d.bundle.origin && d.bundle.files.MoveTo(b.files)
}

// NamesRelease reports whether fleet.yaml sets helm.releaseName. Otherwise the name follows the bundle's.
func (d *Deployment) NamesRelease() bool {
	return d.anyLayer(func(s *settings) bool { return s.Helm.ReleaseName != "" })
}

// LacksChartAt reports whether a folder of the repository is known to have neither a chart, nor options that could name one.
func (d *Deployment) LacksChartAt(dir string) bool { return d.bundle.LacksChartAt(dir) }

// LacksChartAt is the same for all of the bundle's deployments.
func (b *Bundle) LacksChartAt(dir string) bool {
	markers := []string{chartFile, "fleet.yaml", "fleet.yml"}
	for _, base := range b.repo.Bundles {
		if base.Options != "" {
			markers = append(markers, base.Options)
		}
	}
	return slices.Contains(b.vacated, dir) || !slices.ContainsFunc(markers, func(name string) bool {
		_, _, err := b.files.Untracked().Resolve(path.Join(dir, name))
		return !errors.Is(err, fs.ErrNotExist)
	})
}

// last returns a setting from the last layer that sets it, and that layer.
func (d *Deployment) last(field func(*settings) string) (string, *settings) {
	for _, layer := range slices.Backward(d.layers) {
		if value := field(layer); value != "" {
			return value, layer
		}
	}
	return "", d.layers[0]
}

// anyLayer reports whether any layer turns a switch on.
func (d *Deployment) anyLayer(field func(*settings) bool) bool {
	return slices.ContainsFunc(d.layers, field)
}

// errorf returns an error at a key of fleet.yaml.
func (d *Deployment) errorf(at []any, format string, args ...any) error {
	return d.bundle.config.document.Errorf(at, "%s: "+format, append([]any{yamlfile.PathString(at)}, args...)...)
}

func (d *Deployment) mergeOptions() Options {
	repo, top := d.bundle.repo, d.bundle.config
	o := Options{
		Labels:             merged(d.bundle.Labels, nil),
		ReleaseName:        normalName(d.bundle.Name),
		CreateNamespace:    top.CreateNamespace == nil || *top.CreateNamespace,
		Paused:             repo.Paused || top.Paused,
		KeepResources:      repo.KeepResources,
		DeleteCRDResources: top.DeleteCRDResources,
		DeleteNamespace:    repo.DeleteNamespace || top.DeleteNamespace,
		DependsOn:          slices.Clone(top.DependsOn),
		IgnoreConditions:   slices.Clone(top.Ignore.Conditions),
		MaxHistory:         cmp.Or(max(top.Helm.MaxHistory, 0), defaultMaxHistory),
	}
	for i, layer := range d.layers {
		o.merge(layer)
		if i == 0 && repo.CorrectDrift != nil && repo.CorrectDrift.Enabled {
			o.CorrectDrift = *repo.CorrectDrift
		}
	}
	// A sum, so that raising either number redeploys.
	o.ForceSyncGeneration += repo.ForceSyncGeneration
	// No file in the repository may choose an account other than the one that it is confined to.
	o.ServiceAccount = cmp.Or(repo.ServiceAccount, o.ServiceAccount)

	forced, _ := d.last(func(s *settings) string { return s.Namespace })
	fallback, _ := d.last(func(s *settings) string { return s.DefaultNamespace })
	forced = cmp.Or(repo.TargetNamespace, forced)
	o.Namespace, o.ForceNamespace = cmp.Or(forced, fallback, "default"), forced != ""
	return o
}

func (o *Options) merge(s *settings) {
	o.ReleaseName = cmp.Or(s.Helm.ReleaseName, o.ReleaseName)
	o.ServiceAccount = cmp.Or(s.ServiceAccount, o.ServiceAccount)
	o.NamespaceLabels = merged(o.NamespaceLabels, s.NamespaceLabels)
	o.NamespaceAnnotations = merged(o.NamespaceAnnotations, s.NamespaceAnnotations)
	o.ForceSyncGeneration = cmp.Or(max(s.ForceSyncGeneration, 0), o.ForceSyncGeneration)
	o.TimeoutSeconds = max(cmp.Or(s.Helm.TimeoutSeconds, o.TimeoutSeconds), 0)
	o.KeepResources = o.KeepResources || s.KeepResources
	o.AllowEmpty = o.AllowEmpty || s.AllowEmpty
	o.Strict = o.Strict || s.Diff.Strict
	o.TakeOwnership = o.TakeOwnership || s.Helm.TakeOwnership
	o.Force = o.Force || s.Helm.Force
	o.Atomic = o.Atomic || s.Helm.Atomic
	o.WaitForJobs = o.WaitForJobs || s.Helm.WaitForJobs
	o.DownstreamResources = withResources(o.DownstreamResources, s.DownstreamResources)
	if s.CorrectDrift != nil {
		o.CorrectDrift = s.CorrectDrift.CorrectDrift
	}
	o.ComparePatches = slices.DeleteFunc(o.ComparePatches, func(old rule.Spec) bool { return replaced(old, s.Diff.ComparePatches) })
	o.ComparePatches = append(o.ComparePatches, s.Diff.ComparePatches...)
}

// replaced reports whether one of the entries names the same objects as old.
func replaced(old rule.Spec, entries []rule.Spec) bool {
	return slices.ContainsFunc(entries, func(r rule.Spec) bool {
		return r.APIVersion == old.APIVersion && r.Kind == old.Kind && r.Namespace == old.Namespace && r.Name == old.Name
	})
}
