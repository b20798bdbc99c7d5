// Package gittest makes repositories with the real git program, and serves
// them on loopback through git's own server programs. It is for tests only.
package gittest

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// gitProgram is found once, so that a test may empty PATH afterwards.
var gitProgram, errNoGit = exec.LookPath("git")

// environment shuts out the user's git settings.
var environment = []string{
	"PATH=" + os.Getenv("PATH"),
	"GIT_CONFIG_GLOBAL=" + os.DevNull,
	"GIT_CONFIG_NOSYSTEM=1",
	"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
	"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
}

// Repo is a working copy on branch main. Its methods fail the test on error.
type Repo struct {
	Dir string
	t   testing.TB
}

// NewRepo returns a repository with no commits, removed when the test ends.
func NewRepo(t testing.TB) *Repo {
	t.Helper()
	return NewRepoAt(t, filepath.Join(t.TempDir(), "repo"))
}

// NewRepoAt is NewRepo in a given folder, which it creates.
func NewRepoAt(t testing.TB, dir string) *Repo {
	t.Helper()
	check(t, errNoGit)
	check(t, os.MkdirAll(dir, 0o755))
	r := &Repo{Dir: dir, t: t}
	r.Git("init", "--quiet", "--template=", "--initial-branch=main")
	return r
}

// URL returns the repository's file URL.
func (r *Repo) URL() string { return "file://" + r.Dir }

// Git runs git in the repository and returns its trimmed output.
func (r *Repo) Git(args ...string) string {
	r.t.Helper()
	return r.GitInput(nil, args...)
}

// GitInput is Git with standard input.
func (r *Repo) GitInput(stdin io.Reader, args ...string) string {
	r.t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(gitProgram, append([]string{"-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = r.Dir, environment, stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// Write puts files, keyed by slash-separated path, into the working copy.
func (r *Repo) Write(files map[string]string) {
	r.t.Helper()
	for name, content := range files {
		check(r.t, os.WriteFile(r.prepare(name), []byte(content), 0o644))
	}
}

// Remove deletes files or folders from the working copy.
func (r *Repo) Remove(names ...string) {
	r.t.Helper()
	for _, name := range names {
		check(r.t, os.RemoveAll(filepath.Join(r.Dir, name)))
	}
}

// Symlink puts a symbolic link into the working copy.
func (r *Repo) Symlink(name, target string) {
	r.t.Helper()
	check(r.t, os.Symlink(target, r.prepare(name)))
}

// Submodule stages a submodule at a commit, without contacting its URL.
func (r *Repo) Submodule(path, url, commit string) {
	r.t.Helper()
	check(r.t, os.MkdirAll(filepath.Join(r.Dir, path), 0o755))
	r.Git("config", "--file=.gitmodules", "submodule."+path+".path", path)
	r.Git("config", "--file=.gitmodules", "submodule."+path+".url", url)
	r.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+path)
}

// Commit writes files, commits the whole working copy, and returns the hash.
func (r *Repo) Commit(message string, files map[string]string) string {
	r.t.Helper()
	r.Write(files)
	r.Git("add", "--all", "--force")
	r.Git("commit", "--quiet", "--allow-empty", "--message", message)
	return r.Git("rev-parse", "HEAD")
}

// History quickly gives a new repository n commits, and returns the last.
// Commit i, counted from 1, writes i to the file "counter".
func (r *Repo) History(n int) string {
	r.t.Helper()
	var script bytes.Buffer
	for i := 1; i <= n; i++ {
		fmt.Fprintf(&script, "commit refs/heads/main\ncommitter Test <test@example.com> %d +0000\ndata <<END\nCommit %d\nEND\n", 1_700_000_000+i, i)
		fmt.Fprintf(&script, "M 644 inline counter\ndata <<END\n%d\nEND\n", i)
	}
	r.GitInput(&script, "fast-import", "--quiet")
	r.Git("reset", "--quiet", "--hard")
	return r.Git("rev-parse", "HEAD")
}

func (r *Repo) prepare(name string) string {
	r.t.Helper()
	path := filepath.Join(r.Dir, name)
	check(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
