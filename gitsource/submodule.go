package gitsource

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var errWithheld = fmt.Errorf("%w: a submodule on another host gets none; make it public, or move it to the repository's host", ErrCredentials)

// checkout assembles one Tree from a repository and its submodules.
type checkout struct {
	source   *Source
	patience time.Duration
	top      *location
	mounted  int
	total    extent
	// used holds the file names of the Tree's snapshots.
	used map[string]bool
}

// mount fails as a whole if any submodule does: a tree with a hole in it would
// read as objects to prune.
func (c *checkout) mount(ctx context.Context, at *location, commit plumbing.Hash, depth int) (*module, error) {
	if depth == 0 {
		c.top = at
	}
	if depth > maxSubmoduleDepth || c.mounted > maxSubmodules {
		return nil, fmt.Errorf("%w: there are more than %d submodules, or they nest more than %d deep; remove some",
			ErrLimit, maxSubmodules, maxSubmoduleDepth)
	}
	c.mounted++
	snap, err := c.source.snapshot(ctx, at, commit, false)
	if err != nil {
		return nil, err
	}
	c.used[fileName(at, commit)], c.used[fileName(at, snap.whole().commit)] = true, true
	top, _ := snap.find(commit)
	if err := c.total.add(top.extent, c.source.limits); err != nil {
		return nil, err
	}
	m := &module{source: c.source, at: at, patience: c.patience}
	m.snapshot.Store(snap)
	content, err := m.read(ctx, commit)
	if err != nil {
		return nil, err
	}
	if err := m.commit.Decode(encoded(plumbing.CommitObject, content)); err != nil {
		return nil, err
	}
	declared, err := c.declaredSubmodules(ctx, m)
	if err != nil {
		return nil, fmt.Errorf(".gitmodules: %w", err)
	}
	if len(declared) > 0 {
		m.submodules = map[string]*module{}
	}
	for _, section := range declared {
		dir := path.Clean(section.Option("path"))
		link, err := m.top().descend(ctx, dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err != nil || link.mode != filemode.Submodule || link.module != nil {
			continue // git skips these too
		}
		if section.Option("update") == "none" {
			m.submodules[dir] = nil
			continue
		}
		subAt, err := c.locateSubmodule(at, section.Option("url"))
		if err != nil {
			return nil, fmt.Errorf("submodule %s: %w", dir, err)
		}
		if m.submodules[dir], err = c.mount(ctx, subAt, link.id, depth+1); err != nil {
			return nil, fmt.Errorf("submodule %s: %w", dir, subAt.explain(ctx, err))
		}
	}
	return m, nil
}

func (c *checkout) declaredSubmodules(ctx context.Context, m *module) (config.Subsections, error) {
	file, err := m.top().child(ctx, ".gitmodules")
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	content, err := file.content(ctx, c.source.limits.FileBytes)
	if err != nil {
		return nil, err
	}
	var modules config.Config
	text := transform.NewReader(bytes.NewReader(content), unicode.BOMOverride(transform.Nop))
	if err := config.NewDecoder(text).Decode(&modules); err != nil {
		return nil, fmt.Errorf("%w; correct the file", err)
	}
	return modules.Section("submodule").Subsections, nil
}

// locateSubmodule resolves a URL from parent's .gitmodules, and decides which
// of the top repository's settings go with it.
func (c *checkout) locateSubmodule(parent *location, rawURL string) (*location, error) {
	if strings.HasPrefix(rawURL, "./") || strings.HasPrefix(rawURL, "../") {
		return parent.relative(rawURL)
	}
	at, err := parseURL(rawURL)
	if err != nil {
		return nil, err
	}
	if at.isLocal() && !parent.isLocal() {
		return nil, fmt.Errorf("%w %q: a remote repository cannot have a local submodule; use an https, ssh or relative URL", ErrInvalidURL, at.display)
	}
	at.caBundle = c.top.caBundle
	if c.top.trusts(at.scheme, at.host, at.port) {
		at.authorize(c.top.lendTo(at))
		if c.top.scheme != "ssh" && at.inURL.Username+at.inURL.Password == "" {
			at.inURL = c.top.inURL
		}
		at.insecure = c.top.insecure
	} else {
		at.credentials.KnownHosts = c.top.credentials.KnownHosts
		at.withheld = true
	}
	return at, nil
}

// lendTo returns l's credentials for another repository, at an address that l trusts.
func (l *location) lendTo(at *location) Credentials {
	given := l.credentials
	if l.scheme == "ssh" && at.scheme != "ssh" && given.Password == "" {
		given.Username = "" // an SSH account means nothing to HTTP
	}
	return given
}

// CredentialsFor returns those of r, and of its URL, that a submodule at rawURL would get.
// It reports false for another host, and if r has none that serve rawURL's protocol.
func (r Remote) CredentialsFor(rawURL string) (Credentials, bool) {
	top, topErr := locate(r)
	at, err := parseURL(rawURL)
	if topErr != nil || err != nil || !top.trusts(at.scheme, at.host, at.port) {
		return Credentials{}, false
	}
	given := top.lendTo(at)
	if at.scheme == "ssh" {
		return given, len(given.SSHKey) > 0 || given.Password != ""
	}
	user, password := given.basicAuth()
	return given, user+password != "" || given.isApp()
}

// relative changes only the path, so it never leads to another host or to
// the local disk.
func (l *location) relative(rawURL string) (*location, error) {
	at := *l
	at.path = path.Join(l.path, rawURL)
	if strings.HasPrefix(at.path, "-") {
		return nil, fmt.Errorf("%w %q: a path cannot start with a dash", ErrInvalidURL, rawURL)
	}
	at.display = at.path
	if !at.isLocal() {
		at.display = at.scheme + "://" + at.address() + path.Join("/", at.path)
	}
	return &at, nil
}
