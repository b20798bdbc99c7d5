package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle/internal/helm"
	"github.com/plumbline-gitops/plumbline/bundle/internal/kustomize"
	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

var errExcluded = errors.New("the bundle is not deployed on this cluster")

// renderOnce repeats the values in fixed, and keeps its absent objects from lookup.
func (d *Deployment) renderOnce(ctx context.Context, env Env, fixed Drawn) (*Rendered, error) {
	return bounded(ctx, d, func(ctx context.Context) (*Rendered, error) {
		r := &rendering{
			Deployment: d, env: env, budget: d.bundle.newBudget(), downloads: newDownloads(env),
			draws: helm.Draws{Earlier: fixed.Values, Later: env.Later}, lookups: helm.Lookups{Hidden: fixed.Absent, Found: map[string]bool{}},
			decrypter: d.newDecrypter(ctx, env),
		}
		rendered, err := r.run(ctx)
		return rendered, r.hider().Error(err)
	})
}

// shorten cuts the middle out of a long error. Kustomize and Helm can quote pages of their input
// between the place and the cause. Secrets must be redacted first, while they are whole.
func shorten(err error) error {
	const keep = 600
	if text := err.Error(); len(text) > 3*keep {
		return errors.New(strings.Join(strings.Fields(strings.ToValidUTF8(text[:keep]+" … "+text[len(text)-keep:], "")), " "))
	}
	return err
}

// bounded gives up on work at the time limit, and turns a library's panic into an error.
// Templates and kustomize stop at once. A file that is being read or parsed is finished afterwards.
func bounded[T any](ctx context.Context, d *Deployment, work func(context.Context) (T, error)) (T, error) {
	var none T
	if d.Excluded {
		return none, errExcluded
	}
	ctx, cancel := d.bundle.repo.Limits.timed(ctx, d.bundle.Dir)
	defer cancel()
	var result T
	done := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("%s: rendering failed: %v", d.bundle.Dir, cause)
			}
		}()
		var err error
		result, err = work(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil {
			return result, nil
		}
		if ctx.Err() == nil {
			return none, shorten(err)
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}

// rendering is one call of renderOnce.
type rendering struct {
	*Deployment
	env      Env
	values   chartValues
	lookedUp manifest.LookedUp
	draws    helm.Draws
	lookups  helm.Lookups
	answers  Answers
	budget   *yamlfile.Budget
	// downloads stands in for env.Charts.
	downloads *downloads
	// decrypter is nil where only the downloads are wanted.
	decrypter *decrypter
	// output is nil until Helm has run.
	output *helm.Output
}

func (r *rendering) run(ctx context.Context) (*Rendered, error) {
	set, err := r.objects(ctx)
	if err != nil {
		return nil, err
	}
	set.DropCopies()
	hooks := helm.TakeHooks(&set)
	written := hooks
	if r.kustomization != "" {
		built, err := r.kustomize(ctx, set.Objects, hooks)
		if errors.Is(err, objectfile.ErrNoString) {
			return nil, cmp.Or(cmp.Or(set.Suspects...), err)
		}
		if err != nil {
			return nil, r.decrypter.blame(err)
		}
		set.Objects = nil
		set.Append(built)
		hooks = helm.TakeHooks(&set)
	}
	helm.SortHooks(hooks)
	rendered := &Rendered{Objects: set.Objects, Hooks: hooks, Undecrypted: len(r.decrypter.blanked) > 0}
	if err := r.decrypter.checkDecrypted(rendered.All()); err != nil {
		return nil, err
	}
	decrypted := r.decrypter.decrypted()
	r.decrypter.hide(slices.Concat(digestsOf(decrypted, rendered.All()), carriersOf(decrypted, rendered.All()))...)
	unread := slices.Concat(r.values.warnings, r.decrypter.unread())
	rendered.Sensitive, rendered.Unread = r.sensitive(), messages(unread)
	rendered.Pins = r.downloads.pins()
	if r.output != nil {
		forceNamespace(rendered.All(), r.Options)
		if rendered.Release, err = r.output.Release(set.Objects, hooks); err != nil {
			return nil, err
		}
		rendered.Release.LookedUp = r.lookedUp
		rendered.Answers = r.answers
		rendered.Objects = r.output.WithCRDs(set.Objects)
		if err := r.describeDraws(ctx, rendered, r.asWritten(hooks, written)); err != nil {
			return nil, err
		}
	}
	hider := r.hider()
	for _, warning := range messages(slices.Concat(r.warnings, r.values.inFiles, unread, set.Warnings)) {
		rendered.Warnings = append(rendered.Warnings, hider.Text(warning))
	}
	return rendered, r.bundle.checkCount(len(rendered.Objects) + len(hooks))
}

// objects returns what the bundle holds before kustomize runs.
func (r *rendering) objects(ctx context.Context) (objectfile.Set, error) {
	switch {
	case r.hasChart():
		chart, err := r.loadChart(ctx)
		if err != nil {
			return objectfile.Set{}, err
		}
		return r.renderChart(ctx, chart)
	case r.kustomization != "":
		return objectfile.Set{}, nil
	}
	files, warnings, err := r.rawSources(ctx)
	if err != nil {
		return objectfile.Set{}, err
	}
	var literal []*rawFile
	var templates []helm.Template
	for _, file := range files {
		if !isTemplate(file.name) {
			literal = append(literal, file)
			continue
		}
		text, err := r.bundle.reading(r.decrypter.template).readTemplate(r.budget, file)
		if err != nil {
			return objectfile.Set{}, err
		}
		templates = append(templates, helm.Template{Name: file.name, File: file.source, Text: text})
	}
	set, err := r.bundle.reading(r.decrypter.manifest).readRaw(ctx, r.budget, literal)
	set.Warnings = append(set.Warnings, warnings...)
	if err != nil || len(templates) == 0 {
		return set, err
	}
	templated, err := r.renderChart(ctx, helm.FromTemplates(r.bundle.Name, templates))
	set.Append(templated)
	return set, err
}

// kustomizeSource is the deployment's, with its files decrypted.
func (r *rendering) kustomizeSource() kustomize.Source {
	return r.decrypter.kustomization(r.Deployment.kustomizeSource())
}

func (d *Deployment) kustomizeSource() kustomize.Source {
	return d.bundle.kustomizeSource(path.Dir(d.kustomization), d.hasChart())
}

func (b *Bundle) kustomizeSource(dir string, afterHelm bool) kustomize.Source {
	l := b.repo.Limits
	return kustomize.Source{FS: b.files, Dir: dir, AfterHelm: afterHelm, MaxObjects: l.Objects, Limits: l.sandbox(), YAML: yamlfile.Limits(l.YAML)}
}

// forceNamespace moves the objects that name a namespace into a forced one. It comes before the release
// record is made, because helm deletes and upgrades objects where that record says that they are.
func forceNamespace(objects []manifest.Object, o Options) {
	for _, object := range objects {
		if o.ForceNamespace && object.GetNamespace() != "" {
			object.SetNamespace(o.Namespace)
		}
	}
}
