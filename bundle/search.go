package bundle

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
)

// glob returns the folders that a pattern matches. It differs from fs.Glob in that it reports read errors.
func (s *scanner) glob(pattern string) ([]string, error) {
	steps, err := stepsOf(pattern)
	if err != nil {
		return nil, err
	}
	dirs := []string{"."}
	for _, step := range steps {
		var next []string
		for _, dir := range dirs {
			entries, err := s.files.List(dir)
			if err := s.passOver(err); err != nil {
				return nil, err
			}
			for _, entry := range entries {
				if !matchesStep(step, entry.Name()) {
					continue
				}
				name := path.Join(dir, entry.Name())
				_, isDir, err := s.files.Resolve(name)
				if err := s.passOver(err); err != nil {
					return nil, err
				}
				if isDir {
					next = append(next, name)
				}
			}
		}
		dirs = next
	}
	return dirs, nil
}

// stepsOf splits a pattern at its slashes. The root has no steps.
func stepsOf(pattern string) ([]string, error) {
	pattern, err := repofs.Join(".", strings.TrimLeft(pattern, "/"))
	if err != nil || pattern == "." {
		return nil, err
	}
	_, err = path.Match(pattern, "")
	return strings.Split(pattern, "/"), err
}

func matchesStep(step, name string) bool {
	matched, _ := path.Match(step, name) // stepsOf has checked the pattern.
	return matched || step == name
}

// passOver turns the error about a dangling link or an unfetched submodule into a warning, so that
// it stops no other bundle. Scan.Holds keeps the bundles that were there.
func (s *scanner) passOver(err error) error {
	if errors.Is(err, repofs.ErrDangling) || repofs.IsUnfetched(err) {
		s.warnings = append(s.warnings, err)
		return nil
	}
	return err
}

// search looks for the folders that have a fleet.yaml.
type search struct {
	*scanner
	sites []site
	// inner holds the folders that have, at any depth below them, a fleet.yaml, a link or something unreadable.
	inner map[string]bool
}

// site is a folder with a fleet.yaml, or one of which that is unknown.
type site struct {
	dir     string
	visible bool
	// options is empty if the last scan's bundle is kept, or if there is an err.
	options []string
	err     error
}

// walk adds each folder with a fleet.yaml at or below root, and counts them.
func (s *scanner) walk(ctx context.Context, root string, visible bool) (int, error) {
	found := &search{scanner: s, inner: map[string]bool{}}
	enter, err := found.look(root, visible)
	if enter {
		ctx, cancel := s.repo.Limits.timed(ctx, root)
		defer cancel()
		err = s.files.Walk(ctx, root, func(e repofs.Entry) (bool, error) {
			if found.admits(e) && e.IsLink {
				return false, found.follow(ctx, e.Name)
			}
			return found.visit(e)
		})
	}
	if err != nil {
		return 0, err
	}
	for _, site := range found.sites {
		s.addSite(site, !found.inner[site.dir])
	}
	return len(found.sites), nil
}

// follow walks what is behind a link by itself, so that links which multiply spoil only that part.
func (s *search) follow(ctx context.Context, link string) error {
	s.markAbove(link)
	before := len(s.sites)
	enter, err := s.look(link, !isHidden(link))
	if enter {
		err = s.files.Walk(ctx, link, s.visit)
	}
	if errors.Is(err, repofs.ErrTooLarge) {
		s.sites = append(s.sites[:before], site{dir: link, err: err})
		return nil
	}
	return err
}

func (s *search) visit(e repofs.Entry) (enter bool, err error) {
	if e.IsLink {
		s.markAbove(e.Name)
	}
	if !s.admits(e) {
		return false, nil
	}
	return s.look(e.Name, !isHidden(e.Name))
}

// admits reports whether an entry is a folder that may hold bundles of its own. A link to a folder
// that is scanned anyway is only another name for its bundles.
func (s *search) admits(e repofs.Entry) bool {
	if !e.IsDir || !e.IsLink {
		return e.IsDir
	}
	if leadsBack(s.files, e.Name, e.Resolved) {
		return false
	}
	if isHidden(e.Resolved) {
		return !s.resolvedRoots[e.Resolved]
	}
	for dir := e.Resolved; !s.resolvedRoots[dir]; dir = path.Dir(dir) {
		if dir == "." {
			return true
		}
	}
	return false
}

// leadsBack reports whether name, which resolves to target, is a link to a folder that contains it.
func leadsBack(files *repofs.FS, name, target string) bool {
	parent, _, _ := files.Resolve(path.Dir(name)) // It was resolved on the way to target.
	_, inside := repofs.Rel(target, parent)
	return inside
}

// look notes whether a folder has a fleet.yaml, and reports whether there may be more below it.
func (s *search) look(dir string, visible bool) (enter bool, err error) {
	if f := s.before[dir]; f != nil && f.leaf && visible && s.folder(dir).carried {
		s.markAbove(dir)
		s.sites = append(s.sites, site{dir: dir, visible: true})
		return false, nil
	}
	options, err := findFleetYAML(s.files, dir)
	if err != nil {
		s.markAbove(dir)
		return false, s.passOver(err)
	}
	if len(options) > 0 {
		s.markAbove(dir)
		s.sites = append(s.sites, site{dir: dir, visible: visible, options: options})
	}
	return true, nil
}

func (s *search) markAbove(name string) {
	for name != "." && !s.inner[path.Dir(name)] {
		name = path.Dir(name)
		s.inner[name] = true
	}
}

func (s *scanner) addSite(at site, leaf bool) {
	key := Base{Base: at.dir}
	s.withOptions[at.dir] = true
	if at.err != nil {
		b := s.newBundle(s.newFolder(at.dir), at.dir, at.dir, nil)
		b.Err = at.err
		s.add(key, b)
		return
	}
	f := s.folder(at.dir)
	if f.bundles[""] == nil {
		f.bundles[""] = s.newBundle(f, at.dir, at.dir, at.options)
	}
	f.leaf = leaf
	if b := f.bundles[""]; at.visible || b.downloadsChart() {
		s.add(key, b)
	} else {
		s.warnings = append(s.warnings, fmt.Errorf("%s: skipped, because its folder is hidden; name the folder in paths to deploy it", at.options[0]))
	}
}
