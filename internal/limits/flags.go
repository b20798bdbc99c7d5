package limits

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/spf13/pflag"

	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/bytesize"
)

// AddFlags adds the flags of a daemon that fetches repositories and serves the page.
func (s *Set) AddFlags(flags *pflag.FlagSet) {
	s.AddRenderFlags(flags)
	s.Web.AddFormFlag(flags)
	flags.Var(count(math.MaxInt32/10, &s.Web.SignIns), "max-sign-in-rate", "limit for attempts to sign in, a minute and from one address")
}

// AddRenderFlags adds the flags of a command that renders bundles.
func (s *Set) AddRenderFlags(flags *pflag.FlagSet) {
	s.Bundle, s.Charts = s.Bundle.WithDefaults(), s.Charts.WithDefaults()
	b, c := &s.Bundle, &s.Charts
	s.Git.RepoBytes = gitsource.DefaultRepoBytes
	flags.Var(size(1, &s.Git.RepoBytes, &c.GitBytes), "max-repo-size", "limit for one download from git, and for one commit's files")
	flags.Var(size(1, &b.FileBytes, &s.Git.FileBytes, &c.FileBytes), "max-file-size", "limit for one file")
	flags.Var(size(1, &b.YAML.TextBytes), "max-bundle-size", "limit for the manifests and values of a bundle, rendered ones included")
	flags.Var(count(math.MaxInt32, &b.Objects), "max-objects", "limit for the objects in a bundle")
	flags.Var(count(math.MaxInt32, &b.YAML.Values), "max-yaml-values", "limit for the keys and values in a bundle")
	// JSON and YAML libraries refuse more than 10,000 levels, so nothing deeper could be applied.
	flags.Var(count(10_000, &b.YAML.Depth), "max-yaml-depth", "limit for the nesting of a document")
	flags.Var(size(1, &b.YAML.AliasBytes), "max-alias-size", "limit for what the YAML aliases of a bundle expand to")
	flags.Var(size(1, &b.ChartBytes, &c.UnpackedBytes), "max-chart-size", "limit for an unpacked chart with its dependencies")
	flags.Var(size(1, &c.DownloadBytes), "max-download-size", "limit for one chart archive")
	flags.Var(size(1, &c.IndexBytes), "max-index-size", "limit for a chart repository's index, or a registry's list of tags")
	flags.Var(duration(&c.Timeout), "max-download-time", "limit for finding and downloading one chart")
	flags.Var(size(1, &c.CacheBytes), "max-chart-cache-size", "limit for the cached charts of one repository")
	flags.Var(duration(&b.TemplateTime), "max-template-time", "limit for one run of templates or kustomize")
	flags.Var(size(64<<20, &b.TemplateBytes), "max-template-memory", "limit for the process that runs templates or kustomize")
	flags.Var(duration(&b.RenderTime), "max-render-time", "limit for rendering one bundle, downloads and waiting included")
}

// AddFormFlag adds the flag of a command that serves the page.
func (w *Web) AddFormFlag(flags *pflag.FlagSet) {
	*w = w.WithDefaults()
	flags.Var(size(1<<10, &w.FormBytes), "max-form-size", "limit for the body of a request to the web page")
}

// AddWebhookFlags adds the flags of a command that serves webhooks.
func (w *Web) AddWebhookFlags(flags *pflag.FlagSet) {
	*w = w.WithDefaults()
	flags.Var(size(1, &w.WebhookBytes), "max-webhook-size", "limit for the body of a webhook")
	flags.Var(count(math.MaxInt32/10, &w.Webhooks), "max-webhook-rate", "limit for webhooks, a minute and from one address")
}

// value is a flag that sets one or more fields. Its default is what the first one holds.
type value[T any] struct {
	kind   string
	fields []*T
	parse  func(string) (T, error)
	format func(T) string
}

func newValue[T any](kind string, fields []*T, format func(T) string, parse func(string) (T, error)) pflag.Value {
	for _, field := range fields {
		*field = *fields[0]
	}
	return &value[T]{kind, fields, parse, format}
}

func (v *value[T]) Type() string   { return v.kind }
func (v *value[T]) String() string { return v.format(*v.fields[0]) }

func (v *value[T]) Set(text string) error {
	parsed, err := v.parse(text)
	if err != nil {
		return err
	}
	for _, field := range v.fields {
		*field = parsed
	}
	return nil
}

func size(least int64, fields ...*int64) pflag.Value {
	return newValue("size", fields, bytesize.String, func(text string) (int64, error) {
		n, err := bytesize.Parse(text)
		if err == nil && n < least {
			err = fmt.Errorf("want at least %s", bytesize.String(least))
		}
		return n, err
	})
}

func count(most int, field *int) pflag.Value {
	return newValue("int", []*int{field}, strconv.Itoa, func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > most {
			return 0, fmt.Errorf("want a whole number from 1 to %d", most)
		}
		return n, nil
	})
}

func duration(field *time.Duration) pflag.Value {
	return newValue("duration", []*time.Duration{field}, time.Duration.String, func(text string) (time.Duration, error) {
		d, err := time.ParseDuration(text)
		if err != nil || d <= 0 {
			return 0, errors.New("want a positive time, such as 30s or 5m")
		}
		return d, nil
	})
}
