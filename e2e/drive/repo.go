// Package drive uses git and the plumbline program from the outside, as a user
// would. The end-to-end tests and the demo share it.
package drive

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Repo is a git repository with a work tree, handled by the real git program.
type Repo struct{ Dir string }

// InitRepo creates an empty repository on branch main in dir, an absolute path.
func InitRepo(ctx context.Context, dir string) (Repo, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Repo{}, err
	}
	repo := Repo{Dir: dir}
	_, err := repo.Git(ctx, "init", "--quiet", "--initial-branch=main")
	return repo, err
}

// URL returns the repository's file URL.
func (r Repo) URL() string { return "file://" + r.Dir }

// Git runs git in the repository, without the user's settings, and returns its trimmed output.
func (r Repo) Git(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	settings := []string{"-c", "user.name=Plumbline", "-c", "user.email=plumbline@example.com", "-c", "maintenance.auto=false"}
	cmd := exec.CommandContext(ctx, "git", append(settings, args...)...)
	cmd.Dir, cmd.Stderr = r.Dir, &stderr
	cmd.Env = append(environmentWithout("GIT_"), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", strings.Join(args, " "), err, stderr.Bytes())
	}
	return strings.TrimSpace(string(out)), nil
}

// CommitAll commits the work tree as it is, changed or not, and returns the commit.
func (r Repo) CommitAll(ctx context.Context, message string) (string, error) {
	if _, err := r.Git(ctx, "add", "--all"); err != nil {
		return "", err
	}
	if _, err := r.Git(ctx, "commit", "--quiet", "--allow-empty", "--message", message); err != nil {
		return "", err
	}
	return r.Git(ctx, "rev-parse", "HEAD")
}

func environmentWithout(prefix string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, prefix) })
}
