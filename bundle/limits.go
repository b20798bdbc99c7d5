package bundle

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/plumbline-gitops/plumbline/bundle/internal/sandbox"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Limits bound the work that one bundle can cause. A zero field has its default.
type Limits struct {
	// FileBytes is the size of one file.
	FileBytes int64
	// ChartBytes is the unpacked size of a chart with its dependencies.
	ChartBytes int64
	// Objects is the number of objects in a bundle.
	Objects int
	YAML    YAMLLimits
	// RenderTime is the time for one call of Inputs or Render, with its downloads and its waiting.
	// It also bounds the search of one folder for bundles.
	RenderTime time.Duration
	// TemplateTime and TemplateBytes are the time and memory for one run of templates or kustomize.
	TemplateTime  time.Duration
	TemplateBytes int64
}

// YAMLLimits bound the manifests and values of a bundle together, rendered ones included.
type YAMLLimits struct {
	// TextBytes bounds the text of all files.
	TextBytes int64
	// Values bounds their keys, scalars, lists and mappings, as they are written.
	Values int
	// AliasBytes bounds what all aliases expand to.
	AliasBytes int64
	// Depth bounds the nesting of one document.
	Depth int
}

// WithDefaults fills in the zero fields.
func (l Limits) WithDefaults() Limits {
	return Limits{
		FileBytes:     cmp.Or(l.FileBytes, 32<<20),
		ChartBytes:    cmp.Or(l.ChartBytes, 100<<20),
		Objects:       cmp.Or(l.Objects, 20_000),
		YAML:          YAMLLimits(yamlfile.NewBudget(yamlfile.Limits(l.YAML)).Limits),
		RenderTime:    cmp.Or(l.RenderTime, 10*time.Minute),
		TemplateTime:  cmp.Or(l.TemplateTime, sandbox.DefaultTime),
		TemplateBytes: cmp.Or(l.TemplateBytes, sandbox.DefaultMemoryBytes),
	}
}

// timed ends a context when the work on a folder has had its time.
func (l Limits) timed(ctx context.Context, dir string) (context.Context, context.CancelFunc) {
	cause := fmt.Errorf("%s: rendering took longer than the limit of %s; split the bundle, or raise --max-render-time", dir, l.RenderTime)
	return context.WithTimeoutCause(ctx, l.RenderTime, cause)
}

func (l Limits) sandbox() sandbox.Limits {
	return sandbox.Limits{Time: l.TemplateTime, MemoryBytes: l.TemplateBytes, OutputBytes: l.YAML.TextBytes}
}

func (b *Bundle) newBudget() *yamlfile.Budget {
	return yamlfile.NewBudget(yamlfile.Limits(b.repo.Limits.YAML))
}
