//go:build upgrade

// Package upgrade checks that users can go from the last release to this checkout; `make test-upgrade` runs it.
package upgrade

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

// releasedCommit is the last release.
const releasedCommit = "2190158e7c2735f90f57d3abb47d9a6b82448015"

// mainPackage is the program, in the source of each version.
const mainPackage = "./cmd/plumbline"

// version is one version of Plumbline: its program, and the top folder of its source.
type version struct{ binary, source string }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// current returns this checkout, with its uncommitted changes.
func current(t *testing.T) version {
	t.Helper()
	root, err := programs.ProjectRoot(t.Context())
	must(t, err)
	return version{binary: harness.Binary(t), source: root}
}

// released returns the last release. It is built from git's history once, and then kept.
func released(t *testing.T) version {
	t.Helper()
	in := func(dir string) version {
		return version{binary: filepath.Join(dir, "plumbline"), source: filepath.Join(dir, "source")}
	}
	dir, err := programs.Cached(t.Context(), "release", releasedCommit, func(dir string) error {
		v := in(dir)
		if err := extractRelease(t, v.source); err != nil {
			return err
		}
		build := exec.CommandContext(t.Context(), "go", "build", "-o", v.binary, mainPackage)
		build.Dir = v.source
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build commit %.7s: %w\n%s", releasedCommit, err, out)
		}
		return nil
	})
	must(t, err)
	return in(dir)
}

func extractRelease(t *testing.T, dir string) error {
	root, err := programs.ProjectRoot(t.Context())
	if err != nil {
		return err
	}
	// The user's own git settings apply, because they may be what makes the checkout readable.
	var stderr strings.Builder
	git := exec.CommandContext(t.Context(), "git", "-C", root, "-c", "core.autocrlf=false", "archive", "--format=zip", releasedCommit)
	git.Stderr = &stderr
	data, err := git.Output()
	if err != nil {
		return fmt.Errorf("cannot read the released commit %.7s from git's history: %w: %s"+
			"hint: in a shallow clone, run 'git fetch --unshallow'", releasedCommit, err, stderr.String())
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	return os.CopyFS(dir, archive)
}

// offline returns the program without a cluster.
func (v version) offline(t *testing.T) harness.Plumbline {
	return harness.Plumbline{CLI: drive.CLI{Binary: v.binary, Kubeconfig: os.DevNull, CacheDir: t.TempDir()}}
}

// on returns the program aimed at a cluster, with an empty cache.
func (v version) on(t *testing.T, cluster *harness.Cluster) harness.Plumbline {
	p := cluster.Plumbline(t)
	p.Binary = v.binary
	return p
}
