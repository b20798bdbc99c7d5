package helm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
	"github.com/plumbline-gitops/plumbline/bundle/internal/sandbox"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Options describe the release and the cluster.
type Options struct {
	Name      string
	Namespace string
	Revision  int
	Upgrade   bool
	Values    map[string]any
	// KubeVersion and APIVersions are Helm's defaults when empty.
	KubeVersion string
	APIVersions []string
	// Cluster serves lookup. When it is nil, lookup finds nothing.
	Cluster *rest.Config
	// LookedUp collects what lookup reads from Secrets, even if the render fails. It must be set with Cluster.
	LookedUp *manifest.LookedUp
	// Lookups must be set with Cluster too.
	Lookups Lookups
	// Draws, if set, fixes and notes the results of the random and time functions.
	Draws *Draws
	// DNS lets getHostByName resolve names.
	DNS        bool
	SkipSchema bool
	// Drafts says that kustomize runs next, so the output is read as by objectfile.Drafts.
	Drafts bool

	Limits sandbox.Limits
	// Budget is charged with the output.
	Budget *yamlfile.Budget
}

// Output is a rendered chart. Its Set holds the templates' objects, hooks among them.
type Output struct {
	objectfile.Set
	// Asked leaves out the APIs from the chart's crds folder.
	Asked  Questions
	crds   []manifest.Object
	chart  *chart.Chart
	values map[string]any
	notes  string
	budget *yamlfile.Budget
	drafts bool
	// names maps a template's place to the name that Helm knows it by.
	names map[string]string
}

// Render runs the chart's templates. It leaves o.Values unchanged.
func (c *Chart) Render(ctx context.Context, o Options) (*Output, error) {
	file := path.Join(c.place, chartFile)
	if c.root.Metadata.Type == "library" {
		return nil, yamlfile.Errorf(file, 0, "a library chart cannot be installed")
	}
	if err := c.processDependencies(ctx, o); err != nil {
		return nil, &yamlfile.Error{File: file, Err: err}
	}
	if err := c.refusePointers(o.Values); err != nil {
		return nil, err
	}
	out := &Output{Set: objectfile.Set{Warnings: c.warnings}, chart: c.root, values: o.Values, names: map[string]string{}, budget: o.Budget}
	if err := c.readCRDs(out); err != nil {
		return nil, err
	}
	out.drafts = o.Drafts // crds/ does not pass through kustomize.
	j, err := c.job(o, out.crds)
	if err != nil {
		return nil, err
	}
	draws := cmp.Or(o.Draws, &Draws{})
	j.Draws = *draws
	places := map[string]string{}
	c.placeTemplates(c.root, places)
	done, err := runTemplates.Run(ctx, o.Limits, j, lookupIn(o.Cluster, out.crds, o.LookedUp, o.Lookups))
	switch {
	case sandbox.IsFailure(err):
		return nil, relocate(err, places)
	case err != nil:
		return nil, yamlfile.Errorf(c.place, 0, "templates: %w", err)
	case done.Fault != "":
		return nil, yamlfile.Errorf(done.File, 0, "%s", done.Fault)
	}
	draws.Made = done.Draws.Made
	own := servedAPIs(out.crds)
	out.Asked = done.Asked
	out.Asked.APIs = slices.DeleteFunc(out.Asked.APIs, func(api string) bool { return slices.Contains(own, api) })
	texts := done.Texts
	out.notes = texts[path.Join(c.root.Name(), "templates", "NOTES.txt")]
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if strings.HasSuffix(name, "NOTES.txt") {
			continue
		}
		out.names[places[name]] = name
		if err := out.readTemplate(places[name], texts[name]); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (c *Chart) processDependencies(ctx context.Context, o Options) error {
	if countCharts(c.root) > maxCharts {
		return fmt.Errorf("with its aliases, the chart has more than %d subcharts", maxCharts)
	}
	if len(c.root.Dependencies()) == 0 {
		return nil
	}
	j, err := c.newJob(o.Values)
	if err != nil {
		return fmt.Errorf("dependencies: %w", err)
	}
	done, err := runDependencies.Run(ctx, o.Limits, j, nil)
	if err != nil {
		return fmt.Errorf("dependencies: %w", err)
	}
	processed, err := done.unpack(c.places)
	if err != nil {
		return err
	}
	// The root keeps its other fields, such as the lock, for the release record.
	c.root.Metadata, c.root.Values = processed.Metadata, processed.Values
	c.root.SetDependencies(processed.Dependencies()...)
	return nil
}

const maxCharts = 5000

// countCharts counts a subchart once for each of its aliases. It stops just past maxCharts.
func countCharts(c *chart.Chart) int {
	uses := map[string]int{}
	for _, dependency := range c.Metadata.Dependencies {
		uses[dependency.Name]++
	}
	count := 1
	for _, sub := range c.Dependencies() {
		count = min(count+max(uses[sub.Name()], 1)*countCharts(sub), maxCharts+1)
	}
	return count
}

func (c *Chart) job(o Options, crds []manifest.Object) (job, error) {
	j, err := c.newJob(o.Values)
	if err != nil {
		return j, &yamlfile.Error{File: c.place, Err: err}
	}
	j.Place, j.DNS, j.Lookup, j.SkipSchema = c.place, o.DNS, o.Cluster != nil, o.SkipSchema
	j.Release = common.ReleaseOptions{Name: o.Name, Namespace: o.Namespace, Revision: o.Revision, IsInstall: !o.Upgrade, IsUpgrade: o.Upgrade}
	if len(o.APIVersions) == 0 {
		o.APIVersions = common.DefaultCapabilities.APIVersions
	}
	// Helm installs crds/ before it renders, so templates can count on those APIs.
	j.Capabilities = capabilities{o.KubeVersion, slices.Concat(o.APIVersions, servedAPIs(crds))}
	cluster, err := j.Capabilities.forHelm()
	if err != nil {
		return j, err
	}
	if wanted, have := c.root.Metadata.KubeVersion, cluster.KubeVersion.String(); wanted != "" && !chartutil.IsCompatibleRange(wanted, have) {
		return j, yamlfile.Errorf(path.Join(c.place, chartFile), 0, "the chart needs Kubernetes %s, and the cluster runs %s", wanted, have)
	}
	return j, nil
}

func (c *Chart) placeTemplates(sub *chart.Chart, places map[string]string) {
	for _, template := range sub.Templates {
		places[path.Join(sub.ChartFullPath(), template.Name)] = c.places[template]
	}
	for _, dependency := range sub.Dependencies() {
		c.placeTemplates(dependency, places)
	}
}

// relocate rewrites Helm's names for templates into paths in the repository, on one line.
func relocate(err error, places map[string]string) error {
	var pairs []string
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(places))) {
		pairs = append(pairs, name, places[name])
	}
	lines := strings.Split(strings.NewReplacer(pairs...).Replace(err.Error()), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	return errors.New(strings.Join(lines, " "))
}

func (c *Chart) readCRDs(out *Output) error {
	for _, crd := range c.root.CRDObjects() {
		set, err := out.readLeniently(c.places[crd.File], crd.File.Data)
		if err != nil {
			return err
		}
		for _, object := range set.Objects {
			object.ChartCRD = object.IsCRD()
			out.crds = append(out.crds, object)
		}
		out.Warnings = append(out.Warnings, set.Warnings...)
	}
	return nil
}

func (o *Output) readLeniently(file string, data []byte) (objectfile.Set, error) {
	documents, err := o.budget.Parse(file, yamlfile.EndLine(data))
	if err != nil {
		return objectfile.Set{}, err
	}
	var set objectfile.Set
	for _, document := range documents {
		document.Lenient = true
		if !objectfile.IsManifest(document) && !document.IsEmpty() {
			if document.Spelling() != "" {
				return objectfile.Set{}, document.Errorf(nil, "the document is plain text, not an object")
			}
			set.Warnings = append(set.Warnings, document.Errorf(nil, "this document is skipped: it has no apiVersion and no kind"))
		}
		document.QuoteValues("metadata", "labels")
		document.QuoteValues("metadata", "annotations")
		read := objectfile.FromDocuments
		if o.drafts && !isTest(document) {
			read = objectfile.Drafts
		}
		objects, err := read([]*yamlfile.Document{document}, nil)
		switch {
		case err != nil && isTest(document): // Only "helm test" would meet the fault.
			set.Warnings = append(set.Warnings, err)
		case err != nil:
			return objectfile.Set{}, err
		}
		set.Append(objects)
	}
	return set, nil
}

// readTemplate splits a template's output as Helm does, which forgives text straight after "---".
func (o *Output) readTemplate(file, text string) error {
	if strings.Count(text, "\n---") > o.budget.Values { // Each document costs memory, even an empty one.
		return yamlfile.Errorf(file, 0, "the output has more than %d documents; split the bundle, or raise --max-yaml-values", o.budget.Values)
	}
	documents := releaseutil.SplitManifests(text)
	for i := range len(documents) {
		// The lines belong to the output, and would mislead as lines of the template.
		inOutput := func(err error) error {
			if located, ok := errors.AsType[*yamlfile.Error](err); ok {
				return yamlfile.Errorf(file, 0, "line %d of rendered document %d: %w", located.Line, i+1, located.Err)
			}
			return err
		}
		set, err := o.readLeniently(file, []byte(documents[fmt.Sprintf("manifest-%d", i)]))
		if err != nil {
			return inOutput(err)
		}
		for _, object := range set.Objects {
			object.Line = 0
			o.Objects = append(o.Objects, object)
		}
		for _, warning := range set.Warnings {
			o.Warnings = append(o.Warnings, inOutput(warning))
		}
		for _, suspect := range set.Suspects {
			o.Suspects = append(o.Suspects, inOutput(suspect))
		}
	}
	return nil
}

// WithCRDs puts the objects of crds/ before the others. Subcharts often ship the same definition:
// the first is kept, unless a template gives it too.
func (o *Output) WithCRDs(objects []manifest.Object) []manifest.Object {
	seen := map[string]bool{}
	for _, object := range objects {
		if object.IsCRD() {
			seen[object.GetName()] = true
		}
	}
	var crds []manifest.Object
	for _, crd := range o.crds {
		if !crd.ChartCRD || !seen[crd.GetName()] {
			crds = append(crds, crd)
		}
		seen[crd.GetName()] = seen[crd.GetName()] || crd.ChartCRD
	}
	return append(crds, objects...)
}
