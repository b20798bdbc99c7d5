package chartsource

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle/internal/kustomize"
	"github.com/plumbline-gitops/plumbline/bundle/internal/repofs"
)

// remoteResource is a remote base or file of a kustomization. It has both fields if its address could be either.
type remoteResource struct {
	file *url.URL
	base *gitChart
	// notBase says why an address that could be either is no repository's, such as a misspelt parameter.
	notBase string
}

func (r *remoteResource) String() string {
	if r.file != nil {
		return display(r.file)
	}
	return r.base.String()
}

func (r *remoteResource) pin() string { return "" }

// fetch tries a file first, as kustomize does. Only a repository has a pin with a version.
func (r *remoteResource) fetch(ctx context.Context, d *download) ([]byte, error) {
	if r.file == nil || r.base != nil && d.pinned != "" {
		return r.base.fetch(ctx, d)
	}
	archive, fileErr := r.fetchFile(ctx, d)
	if fileErr != nil && r.notBase != "" {
		return nil, fmt.Errorf("as a file: %w; as a repository: %s", fileErr, r.notBase)
	}
	if fileErr == nil || r.base == nil {
		return archive, fileErr
	}
	archive, err := r.base.fetch(ctx, d)
	if err != nil {
		return nil, fmt.Errorf("as a file: %w; as a repository: %w", fileErr, err)
	}
	return archive, nil
}

func (r *remoteResource) fetchFile(ctx context.Context, d *download) ([]byte, error) {
	data, err := d.getFile(ctx, r.file)
	switch {
	case err != nil:
		return nil, err
	case len(bytes.TrimSpace(data)) == 0: // It would read as no objects, and those that it had would be deleted.
		return nil, fmt.Errorf("%w: the file is empty; check the URL", ErrDamaged)
	case strings.HasPrefix(http.DetectContentType(data), "text/html"):
		return nil, fmt.Errorf("%w: the answer is a web page; use the URL of the raw file, and look for a sign-in page in the way", ErrDamaged)
	}
	return kustomize.PackFile(data, d.limits.UnpackedBytes)
}

// packBase archives what the kustomization in dir reads. Dir may also be a file.
func packBase(ctx context.Context, files *repofs.FS, dir string, limit int64) ([]byte, error) {
	if _, _, err := files.Resolve(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: the commit has no %s; name the kustomization's folder after //", ErrNotFound, dir)
	}
	return kustomize.Pack(ctx, files, dir, limit)
}
