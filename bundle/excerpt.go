package bundle

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
)

// Excerpt is the part of a repository that one bundle reads for one cluster. The same bundle, files and
// variant always give the same excerpt.
type Excerpt struct {
	Outline
	// Files are sorted by path. Beside what the bundle reads they hold the names in each folder that it lists.
	Files []ExcerptFile
	// Downloads are in the order in which a render asks for them.
	Downloads []Download
}

// Download is an archive that a bundle fetches.
type Download struct {
	// ID is ChartRef.ID, and Version what that resolved to.
	ID, Version string
	Archive     []byte
}

// Outline is what the scan of a whole repository has found out about one bundle.
type Outline struct {
	Name        string `json:"name"`
	Dir         string `json:"dir"`
	OptionsFile string `json:"optionsFile,omitempty"`
	// NotContent and Nested are paths that belong to other bundles, or hold options.
	NotContent []string `json:"notContent,omitempty"`
	Nested     []string `json:"nested,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	Error      string   `json:"error,omitempty"`
}

// ExcerptFile is a file, folder or link in an Excerpt.
type ExcerptFile struct {
	Path string
	// Type is zero, fs.ModeDir or fs.ModeSymlink.
	Type  fs.FileMode
	State FileState
	Data  []byte
}

// FileState says how much of an ExcerptFile is known. It is empty if all is.
type FileState string

// Excerpt returns what the bundle reads for a cluster. It uses only env.Charts and env.Pins. A download that
// fails is an error. A fault in the bundle is none, because the excerpt has it too.
func (b *Bundle) Excerpt(ctx context.Context, c Cluster, env Env) (Excerpt, error) {
	e := Excerpt{Outline: Outline{Name: b.Name, Dir: b.Dir, OptionsFile: b.optionsFile, Warnings: b.Warnings}}
	files := b.files.Record()
	if b.Err != nil {
		e.Error = b.Err.Error()
	} else {
		e.NotContent = slices.Sorted(maps.Keys(b.notContent))
		e.Nested = slices.DeleteFunc(slices.Sorted(maps.Keys(b.nested)), func(dir string) bool {
			_, inside := repofs.Rel(b.Dir, dir)
			return !inside
		})
		if d, err := e.bundle(files, b.repo).For(c); err == nil && !d.Excluded {
			e.Downloads, err = bounded(ctx, d, func(ctx context.Context) ([]Download, error) {
				d.touchFiles(ctx)
				return d.downloadAll(ctx, env)
			})
			if err != nil {
				return Excerpt{}, err
			}
		}
	}
	part, err := files.Part()
	for _, n := range part {
		e.Files = append(e.Files, ExcerptFile{Path: n.Path, Type: n.Type, State: FileState(n.State), Data: n.Data})
	}
	return e, cmp.Or(context.Cause(ctx), err)
}

// touchFiles looks at every file that Inputs or Render can read, whatever the cluster's values are.
// It drops the errors, which are met again by whoever reads the same files.
func (d *Deployment) touchFiles(ctx context.Context) {
	var used []string
	for _, layer := range d.layers {
		for _, reference := range layer.Helm.ValuesFiles {
			if file, err := repofs.Join(d.bundle.Dir, reference); err == nil && d.Helm() {
				used = append(used, file)
			}
		}
	}
	if d.chart != "" {
		files, _ := d.chartLoader(nil, d.bundle.newBudget()).Files(ctx, d.chart)
		used = append(used, files...)
	}
	if d.kustomization != "" {
		files, _ := d.kustomizeSource().Files(ctx)
		used = append(used, files...)
	} else if !d.hasChart() {
		files, _, _ := d.rawSources(ctx)
		for _, file := range files {
			used = append(append(used, file.source), file.patches...)
		}
	}
	for _, file := range used {
		_, _ = d.bundle.files.Digest(file)
	}
}

// downloadAll fails only if a download does.
func (d *Deployment) downloadAll(ctx context.Context, env Env) ([]Download, error) {
	collected := &collector{from: env.Charts}
	_, err := d.Pins(ctx, Env{Charts: collected, Pins: env.Pins})
	collected.mu.Lock()
	defer collected.mu.Unlock()
	if collected.failed {
		return nil, err
	}
	return collected.downloads, context.Cause(ctx)
}

// collector keeps what is fetched through it.
type collector struct {
	from ChartFetcher

	mu        sync.Mutex
	downloads []Download
	failed    bool
}

func (c *collector) Fetch(ctx context.Context, ref ChartRef) ([]byte, error) {
	archive, _, err := c.Resolve(ctx, ref)
	return archive, err
}

func (c *collector) Resolve(ctx context.Context, ref ChartRef) (archive []byte, version string, err error) {
	if err = errNoDownloads; c.from != nil {
		archive, version, err = Resolve(ctx, c.from, ref)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if ref.Pin != (Pin{}) { // A cache need not know the version.
		version = ref.Pin.Version
	}
	if err != nil || ref.Pin != (Pin{}) && ref.Pin.Digest != ArchiveDigest(archive) {
		c.failed = true
	} else if !slices.ContainsFunc(c.downloads, func(d Download) bool { return d.ID == ref.ID() }) {
		c.downloads = append(c.downloads, Download{ID: ref.ID(), Version: version, Archive: archive})
	}
	return archive, version, err
}

// Bundle returns a bundle that is, for the excerpt's cluster, the same as the one that it was taken from.
// vacated lists folders for which LacksChartAt is known to hold. The error means that the excerpt is malformed.
func (e Excerpt) Bundle(repo Repo, vacated []string) (*Bundle, error) {
	repo.Limits = repo.Limits.WithDefaults()
	part := make([]repofs.Node, len(e.Files))
	for i, f := range e.Files {
		part[i] = repofs.Node{Path: f.Path, Type: f.Type, State: repofs.State(f.State), Data: f.Data}
	}
	files, err := repofs.FromPart(part, repo.Limits.FileBytes)
	if err != nil {
		return nil, err
	}
	if dir, err := repofs.Join(".", e.Dir); err != nil || dir != e.Dir || e.Name == "" {
		return nil, errors.New("the bundle's name or folder is malformed")
	}
	b := e.bundle(files, repo)
	b.vacated = vacated
	return b, nil
}

func (o Outline) bundle(files *repofs.FS, repo Repo) *Bundle {
	var options []string
	if o.OptionsFile != "" {
		options = []string{o.OptionsFile}
	}
	b := (&scanner{repo: repo}).newBundle(&folder{files: files, notContent: setOf(o.NotContent)}, o.Dir, o.Dir, options)
	b.Name, b.Warnings, b.nested = o.Name, o.Warnings, setOf(o.Nested)
	if o.Error != "" {
		b.Err = errors.New(o.Error)
	}
	return b
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}
