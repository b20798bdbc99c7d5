package kustomize

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/internal/bytesize"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

const (
	maxRemoteDepth = 10
	maxDownloads   = 100
)

var (
	// remoteForm decides what is downloaded. Safety comes from locate's rewriting.
	remoteForm = regexp.MustCompile(`(?i)^([a-z][a-z0-9+.-]*:[/:]|[a-z][a-z0-9-]*@[^/]+[:/]|(github\.com|gitlab\.com|bitbucket\.org)[/:])`)
	localForm  = regexp.MustCompile(`(?i)^([a-z]+::)*file:`)
	// A password may hold an unescaped slash. Otherwise, an @ in the path or the ref is no user's.
	userPart = regexp.MustCompile(`://(?:[^/]*:.*|[^/]*)@`)
	refPart  = regexp.MustCompile(`\?(?:ref|version)=.*`)
)

// errRemote is locate's answer for an address. It reaches the user where none is allowed, and leaves
// the address out, which may hold a token.
var errRemote = errors.New("generators, transformers and validators cannot be remote, or have remote parts; copy this into the repository, or add it as a git submodule")

// Label names a remote reference without its user and its query, which may hold credentials.
func Label(reference string) string {
	label, _, _ := strings.Cut(userPart.ReplaceAllString(refPart.ReplaceAllString(reference, ""), "://"), "?")
	return label
}

// downloads holds what one build has fetched, so that a base that is used twice is the same both times.
type downloads struct {
	byReference map[string]*download
	bytes       int64
}

// remote loads what an address names, and points the reference at the copy that kustomize will see.
// A file goes through convert. A folder is a base, and is refused unless takesBase is set.
//
// The objects, warnings and errors of a download are all given the place of the reference, since
// that is the only line about it in the repository.
func (s *scope) remote(reference *string, convert converter, takesBase bool, at []any) error {
	if s.Fetch == nil && s.listOnly {
		return nil
	}
	address := *reference
	d, err := s.download(address)
	if err != nil {
		return err
	}
	// No tree has an entry named .git. The folder is below the kustomization, as kustomize wants of a file.
	s.remotes++
	folder := fmt.Sprintf(".git/remote-%d", s.remotes)
	*reference = "./" + path.Join(folder, d.target)
	folder = path.Join(s.dir, folder)

	origins, warnings, suspects := len(s.origins), len(s.warnings), len(s.suspects)
	switch {
	case d.isDir && !takesBase:
		err = errors.New("a file is needed, and this is a folder")
	case s.listOnly && (d.listed || !d.isDir):
	case d.isDir:
		err = s.remoteBase(address, d, folder)
		d.listed = true
	default:
		var data []byte
		if data, err = d.files.ReadFile(d.target); err == nil {
			s.files[path.Join(folder, d.target)], err = convert(Label(address), data)
		}
	}
	for i := origins; i < len(s.origins); i++ {
		s.origins[i].File, s.origins[i].Line = s.document.File, s.document.Line(at...)
	}
	atReference := func(err error) error {
		if err == nil {
			return nil
		}
		if d.isDir {
			err = fmt.Errorf("in %s: %w", Label(address), err)
		}
		return s.document.Errorf(at, "%s: %w", yamlfile.PathString(at), err)
	}
	for _, found := range [][]error{s.warnings[warnings:], s.suspects[suspects:]} {
		for i := range found {
			found[i] = atReference(found[i])
		}
	}
	return atReference(err)
}

func (s *scope) download(address string) (*download, error) {
	switch known := s.downloads.byReference[address]; {
	case s.Fetch == nil:
		return nil, fmt.Errorf("%s is not in the repository, and downloads are turned off", Label(address))
	case slices.Contains(s.via, address):
		return nil, fmt.Errorf("%s: %w", Label(address), errCycle)
	case len(s.via) >= maxRemoteDepth:
		return nil, fmt.Errorf("remote bases are nested more than %d deep; copy some into the repository", maxRemoteDepth)
	case localForm.MatchString(address) && len(s.via) > 0 && !localForm.MatchString(s.via[len(s.via)-1]):
		return nil, errors.New("a remote base cannot name a file:// URL; use an https or ssh URL")
	case known != nil:
		return known, nil
	case len(s.downloads.byReference) >= maxDownloads:
		return nil, fmt.Errorf("the kustomization has more than %d remote bases and files; split the bundle", maxDownloads)
	}
	archive, err := s.Fetch(s.ctx, address)
	if _, located := errors.AsType[*yamlfile.Error](err); located {
		return nil, errors.New(err.Error()) // The place is in another repository, and must not stand for the reference's.
	} else if err != nil {
		return nil, err
	}
	if s.downloads.bytes += int64(len(archive)); s.downloads.bytes > s.RemoteBytes {
		return nil, fmt.Errorf("the remote bases and files are larger than the limit of %s; raise --max-chart-size if that is expected", bytesize.String(s.RemoteBytes))
	}
	d, err := unpack(archive, s.FileBytes)
	if err != nil {
		return nil, fmt.Errorf("the download of %s is damaged: %w", Label(address), err)
	}
	s.downloads.byReference[address] = d
	return d, nil
}

// remoteBase loads a downloaded kustomization, which sees only its own tree, and copies its files to folder.
func (s *scope) remoteBase(address string, d *download, folder string) error {
	source := s.Source
	source.FS, source.Dir, source.AfterHelm = d.files, d.target, false
	inner := newLoader(s.ctx, source, nil)
	inner.budget, inner.listOnly, inner.downloads, inner.origins = s.budget, s.listOnly, s.downloads, s.origins
	inner.via = append(slices.Clip(s.via), address)

	size, err := inner.kustomization(d.target)
	s.size += size
	s.origins = inner.origins
	s.secrets = append(s.secrets, inner.secrets...)
	s.warnings = append(s.warnings, inner.warnings...)
	s.suspects = append(s.suspects, inner.suspects...)
	s.customSchema = s.customSchema || inner.customSchema
	for name, data := range inner.files {
		s.files[path.Join(folder, name)] = data
	}
	return err
}
