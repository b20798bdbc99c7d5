package bundle

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// Scan is what Discover found.
type Scan struct {
	// Bundles are sorted by name, and no two have the same.
	Bundles  []*Bundle
	Warnings []string
	// Differences are those from Fleet that belong to no bundle.
	Differences []Difference

	files   *repofs.FS
	repo    Repo
	folders map[string]*folder
	// roots are the folders that the paths match, and barren the paths that find no bundle.
	roots  map[string]bool
	barren []string
}

// Bundle is a folder with its options. It is safe for concurrent use, and reads the tree of its
// Scan whenever it is rendered.
type Bundle struct {
	Name string
	// Dir is relative to the repository, and "." for its root.
	Dir string
	// Err says why the bundle cannot be deployed. Its options are then unknown.
	Err      error
	Warnings []string

	// Labels are those of fleet.yaml, merged over the repository's.
	Labels map[string]string
	// OverrideTargets, when not empty, replaces the repository's targets.
	OverrideTargets []Target
	RolloutStrategy *RolloutStrategy
	// Paused is fleet.yaml's, which is the same for every cluster.
	Paused bool

	// origin is the same pointer in the copies that Update makes of the bundle.
	origin *byte
	files  *repofs.FS
	repo   Repo
	config *fleetYAML
	// optionsFile is empty when the bundle has none.
	optionsFile string
	// notContent holds the options and values files of every bundle in Dir.
	notContent map[string]bool
	// nested holds folders that are known to have a fleet.yaml, and need not be listed to learn that.
	nested map[string]bool
	// vacated is for the bundle of an Excerpt, which cannot look into other folders.
	vacated []string
}

// Unchanged reports whether Update has carried the bundle over from earlier, in any number of steps, and
// both trees have the same wherever either has looked so far. What earlier has answered then holds for b too.
func (b *Bundle) Unchanged(earlier *Bundle) bool {
	return earlier != nil && b.origin == earlier.origin && earlier.files.Copy().MoveTo(b.files)
}

// Discover finds the bundles in a tree. Finding none is not an error, and a tree that cannot be
// read is. A fault in one bundle sets its Err and leaves the others alone. Folders that get the
// same name become one bundle whose Err names them all.
//
// The tree must not change, and must be safe for concurrent use. If it holds symbolic links, it
// must implement fs.ReadLinkFS.
func Discover(ctx context.Context, tree fs.FS, repo Repo) (Scan, error) {
	return Scan{}.Update(ctx, tree, repo)
}

// Update returns what Discover would. A bundle is carried over from s, and is not read again, if
// repo is equal and the new tree has the same in the bundle's folder and at every other path that
// the bundle has looked at so far, in Inputs and Render too. That needs trees with a method
// Digest(name string) (string, error), which gives the git object id of a file or folder.
//
// s stays valid for its own tree, which may be older or newer. The result does not keep it in memory.
func (s Scan) Update(ctx context.Context, tree fs.FS, repo Repo) (Scan, error) {
	repo.Limits = repo.Limits.WithDefaults()
	scanner := &scanner{
		files: repofs.Succeed(s.files, tree, repo.Limits.FileBytes), repo: repo, withOptions: make(map[string]bool, len(s.folders)),
		found: make(map[Base]*Bundle, len(s.folders)), folders: make(map[string]*folder, len(s.folders)),
		roots: map[string]bool{}, resolvedRoots: map[string]bool{},
	}
	if reflect.DeepEqual(s.repo, repo) {
		scanner.before = s.folders
	}
	return scanner.run(ctx)
}

func (s *scanner) run(ctx context.Context) (Scan, error) {
	repo := s.repo
	if _, err := s.files.List("."); err != nil {
		return Scan{}, err
	}
	for _, base := range repo.Bundles {
		if err := s.declared(base); err != nil {
			return Scan{}, fmt.Errorf("bundles: %s: %w", base.Base, err)
		}
	}
	if err := cmp.Or(s.scanPaths(ctx), context.Cause(ctx)); err != nil {
		return Scan{}, err
	}
	return Scan{
		Bundles: s.sorted(), Warnings: messages(s.warnings), Differences: s.differences,
		files: s.files, repo: repo, folders: s.folders, roots: s.roots, barren: s.barren,
	}, nil
}

// patterns returns the paths to scan.
func (r Repo) patterns() []string {
	switch {
	case len(r.Bundles) > 0:
		return nil
	case len(r.Paths) == 0:
		return []string{"."}
	}
	return r.Paths
}

type scanner struct {
	files *repofs.FS
	repo  Repo
	found map[Base]*Bundle
	// order holds the keys of found, mostly in the order of the bundles' names, which sorts quickly.
	order []Base
	// withOptions holds the folders that the walk has seen a fleet.yaml in.
	withOptions map[string]bool
	// roots and barren become the Scan's. resolvedRoots holds the roots without their links.
	roots, resolvedRoots map[string]bool
	barren               []string
	// folders are those of this scan, and before those of the last.
	folders, before map[string]*folder
	warnings        []error
	differences     []Difference
}

// folder holds what the bundles with one Dir share. They are kept, or read again, together.
type folder struct {
	files      *repofs.FS
	notContent map[string]bool
	// bundles are keyed by Base.Options, and are never changed once a scan has returned them.
	bundles map[string]*Bundle
	// leaf means that the folder has a fleet.yaml, and below it neither another nor a link.
	leaf bool
	// carried means that it is a copy of the last scan's.
	carried bool
}

// carriedTo returns a copy that reads another tree, or nil if anything in the folder differs there.
func (f *folder) carriedTo(tree *repofs.FS) *folder {
	files := f.files.Copy()
	if !files.MoveTo(tree) {
		return nil
	}
	carried := &folder{files: files, notContent: maps.Clone(f.notContent), bundles: make(map[string]*Bundle, len(f.bundles)), leaf: f.leaf, carried: true}
	for options, b := range f.bundles {
		same := *b
		same.files, same.notContent = files, carried.notContent
		carried.bundles[options] = &same
	}
	return carried
}

// folder carries over the one of the last scan if nothing in it has changed, and otherwise an empty one.
func (s *scanner) folder(dir string) *folder {
	f := s.folders[dir]
	if before := s.before[dir]; f == nil && before != nil {
		f = before.carriedTo(s.files)
	}
	if f == nil {
		f = s.newFolder(dir)
	}
	s.folders[dir] = f
	return f
}

func (s *scanner) newFolder(dir string) *folder {
	return &folder{files: s.files.Track(dir), notContent: map[string]bool{}, bundles: map[string]*Bundle{}}
}

func (s *scanner) add(key Base, b *Bundle) {
	if s.found[key] == nil {
		s.order = append(s.order, key)
	}
	s.found[key] = b
}

// scanPaths adds the bundles that the repository's paths find.
func (s *scanner) scanPaths(ctx context.Context) error {
	patterns := s.repo.patterns()
	matches := make([][]string, len(patterns))
	for i, pattern := range patterns {
		var err error
		if matches[i], err = s.glob(pattern); err != nil {
			return fmt.Errorf("path %q: %w", pattern, err)
		}
		for _, dir := range matches[i] {
			resolved, _, _ := s.files.Resolve(dir) // glob has resolved it.
			s.roots[dir], s.resolvedRoots[resolved] = true, true
		}
	}
	for i, pattern := range patterns {
		if err := s.scan(ctx, pattern, matches[i]); err != nil {
			return fmt.Errorf("path %q: %w", pattern, err)
		}
	}
	return nil
}

// scan adds the bundles in the folders that a pattern matches.
func (s *scanner) scan(ctx context.Context, pattern string, dirs []string) error {
	if len(dirs) == 0 {
		s.warnings = append(s.warnings, fmt.Errorf("path %q matches no folder", pattern))
	}
	barren := true
	for _, dir := range dirs {
		// A wildcard does not choose a hidden folder; a pattern that starts with a dot does.
		chosen := !isHidden(dir) || isHidden(path.Clean(pattern))
		nested, err := s.walk(ctx, dir, chosen)
		if err != nil {
			return err
		}
		if chosen && s.found[Base{Base: dir}] == nil {
			s.implicit(ctx, dir, nested > 0)
		}
		barren = barren && nested == 0 && s.found[Base{Base: dir}] == nil
	}
	if barren {
		s.barren = append(s.barren, pattern)
	}
	return nil
}

// implicit adds a scanned folder that has no fleet.yaml, if it has something to deploy. A folder
// that cannot be judged counts, so that its fault is reported and nothing is pruned.
func (s *scanner) implicit(ctx context.Context, dir string, hasNested bool) {
	old := s.folder(dir)
	kept := old.bundles[""]
	if kept != nil && !hasNested {
		s.add(Base{Base: dir}, kept)
		return
	}
	ctx, cancel := s.repo.Limits.timed(ctx, dir)
	defer cancel()
	f := s.newFolder(dir)
	b := s.newBundle(f, dir, dir, nil)
	if hasNested { // Then its content depends on other bundles, wherever they are.
		b.nested = maps.Clone(s.withOptions)
		b.Err = s.leaveOutBases(ctx, b)
	}
	found, charts, err := b.hasContent(ctx, hasNested)
	b.Err = cmp.Or(b.Err, err)
	switch {
	case kept != nil && kept.Err == nil && b.Err == nil && maps.Equal(old.notContent, f.notContent):
		s.add(Base{Base: dir}, kept)
		return
	case found || err != nil:
		f.bundles[""] = b
		s.add(Base{Base: dir}, b)
	case !hasNested:
		s.warnings = append(s.warnings, charts...)
	default:
		names, _, _ := b.rawFiles(ctx, dir) // hasContent has listed them without an error.
		if i := slices.IndexFunc(names, func(name string) bool { return !isJSON(name) }); i >= 0 {
			s.differences = append(s.differences, Difference{Position{File: names[i]}, "this file is no manifest, so its folder is no bundle; Fleet makes an empty one"})
		}
	}
	s.folders[dir] = f
}

// declared adds an entry of the repository's bundles.
func (s *scanner) declared(base Base) error {
	dir, err := repofs.Join(".", strings.TrimLeft(base.Base, "/"))
	if err != nil {
		return err
	}
	f, key := s.folder(dir), Base{Base: dir, Options: base.Options}
	if kept := f.bundles[base.Options]; kept != nil {
		s.add(key, kept)
		return nil
	}
	options, err := findFleetYAML(f.files, dir)
	stem := dir
	if base.Options != "" && err == nil {
		options = []string{""}
		options[0], err = repofs.Join(dir, base.Options)
	}
	if base.Options != "" {
		stem = path.Join(dir, strings.TrimSuffix(base.Options, path.Ext(base.Options)))
	}
	if err != nil {
		options = nil
	}
	b := s.newBundle(f, dir, stem, options)
	b.Err = cmp.Or(err, b.Err)
	f.bundles[base.Options] = b
	s.add(key, b)
	return nil
}

// newBundle reads the first of the options files. The default name comes from stem.
func (s *scanner) newBundle(f *folder, dir, stem string, options []string) *Bundle {
	b := &Bundle{Name: normalName(path.Join(s.repo.Name, stem)), Dir: dir, origin: new(byte), files: f.files, repo: s.repo, notContent: f.notContent}
	b.Labels = merged(s.repo.Labels, nil)
	var data []byte
	if len(options) > 0 {
		b.optionsFile = options[0]
		b.notContent[b.optionsFile] = true
		if data, b.Err = f.files.ReadFile(b.optionsFile); b.Err != nil {
			return b
		}
	}
	config, warnings, err := parseFleetYAML(b.newBudget(), cmp.Or(b.optionsFile, dir), data)
	if len(options) > 1 {
		warnings = append(warnings, fmt.Errorf("%s: not read, because %s is there too", options[1], options[0]))
	}
	b.Warnings = messages(warnings)
	if err != nil {
		b.Name, b.Err = cmp.Or(salvageName(data), b.Name), err
		return b
	}
	b.config, b.Name = config, cmp.Or(config.Name, b.Name)
	b.Labels = merged(s.repo.Labels, config.Labels)
	b.OverrideTargets, b.RolloutStrategy = config.OverrideTargets, config.RolloutStrategy
	b.Paused = config.Paused
	for _, layer := range config.allSettings() {
		for _, file := range layer.Helm.ValuesFiles {
			b.notContent[path.Join(dir, file)] = true
		}
	}
	return b
}

var nameLine = regexp.MustCompile(`(?m)^(?i:name):[ \t]+["']?([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?)["']?[ \t]*(#.*)?\r?$`)

// salvageName finds the name in a broken options file, so that a typing error does not make the
// bundle seem to have left the repository.
func salvageName(data []byte) string {
	if text, err := yamlfile.Text("", data); err == nil {
		data = text
	}
	if match := nameLine.FindSubmatch(data); match != nil {
		return string(match[1])
	}
	return ""
}

func (s *scanner) sorted() []*Bundle {
	all := make([]*Bundle, len(s.order))
	for i, key := range s.order {
		all[i] = s.found[key]
	}
	slices.SortStableFunc(all, func(a, b *Bundle) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Dir, b.Dir), strings.Compare(a.optionsFile, b.optionsFile))
	})
	var bundles []*Bundle
	var places []string
	for _, b := range all {
		if len(bundles) == 0 || bundles[len(bundles)-1].Name != b.Name {
			bundles, places = append(bundles, b), nil
		}
		if places = append(places, cmp.Or(b.optionsFile, b.Dir)); len(places) > 1 {
			clash := *bundles[len(bundles)-1]
			clash.origin = new(byte)
			clash.Err = fmt.Errorf("%s get the same bundle name, %s; set a different name in one fleet.yaml", strings.Join(places, " and "), b.Name)
			bundles[len(bundles)-1] = &clash
		}
	}
	return bundles
}

func findFleetYAML(files *repofs.FS, dir string) ([]string, error) {
	return files.Find(dir, "fleet.yaml", "fleet.yml")
}

func isHidden(name string) bool { return name != "." && strings.HasPrefix(path.Base(name), ".") }

// messages returns the errors' texts, each once.
func messages(errs []error) []string {
	var texts []string
	seen := map[string]bool{}
	for _, err := range errs {
		if text := err.Error(); !seen[text] {
			texts, seen[text] = append(texts, text), true
		}
	}
	return texts
}

// merged returns a new map, or nil if both are empty.
func merged(base, over map[string]string) map[string]string {
	if len(base)+len(over) == 0 {
		return nil
	}
	result := make(map[string]string, len(base)+len(over))
	maps.Copy(result, base)
	maps.Copy(result, over)
	return result
}
