package harness

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
)

// Repo is a git repository in a temporary folder, on branch main.
type Repo struct {
	drive.Repo
	// Head is the last commit made by Commit.
	Head string
}

// NewRepo creates a repository without commits.
func NewRepo(t testing.TB) *Repo {
	t.Helper()
	repo, err := drive.InitRepo(t.Context(), t.TempDir())
	must(t, err)
	return &Repo{Repo: repo}
}

// Commit writes the files, given as path and content, and commits them with
// every other change to the work tree. It returns the commit.
func (r *Repo) Commit(t testing.TB, files map[string]string) string {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(r.Dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(content), 0o644))
	}
	head, err := r.CommitAll(t.Context(), "Change the manifests")
	must(t, err)
	r.Head = head
	return head
}

// Remove deletes committed files or folders, for the next Commit.
func (r *Repo) Remove(t testing.TB, paths ...string) {
	t.Helper()
	_, err := r.Git(t.Context(), append([]string{"rm", "-r", "--quiet", "--"}, paths...)...)
	must(t, err)
}

// CopyFrom copies a folder's content into the work tree, for the next Commit.
func (r *Repo) CopyFrom(t testing.TB, dir string) {
	t.Helper()
	must(t, os.CopyFS(r.Dir, os.DirFS(dir)))
}
