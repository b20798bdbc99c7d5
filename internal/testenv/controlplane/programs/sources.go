package programs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/version"
)

// sourceVariable names the environment variable that restricts the search to one source.
const sourceVariable = "PLUMBLINE_TEST_PROGRAMS"

// recipe says how to get a group of programs that PATH lacks.
type recipe struct {
	name     string
	conda    []string          // conda-forge packages
	packages map[string]string // each program's main package in hack/programs
}

// source yields the folders in which to look for a recipe's programs.
type source struct {
	name string
	dirs func(context.Context, recipe) ([]string, error)
}

func chosenSources() ([]source, error) {
	all := []source{{"path", fromPath}, {"conda", fromConda}, {"source", fromModules}}
	choice := os.Getenv(sourceVariable)
	if choice == "" {
		return all, nil
	}
	for _, s := range all {
		if s.name == choice {
			return []source{s}, nil
		}
	}
	return nil, fmt.Errorf("%s is %q; use path, conda or source", sourceVariable, choice)
}

func fromPath(context.Context, recipe) ([]string, error) {
	return filepath.SplitList(os.Getenv("PATH")), nil
}

func fromConda(ctx context.Context, r recipe) ([]string, error) {
	dir, err := Cached(ctx, r.name+"-conda", strings.Join(r.conda, " "), func(dir string) error {
		for _, installer := range []string{"micromamba", "conda"} {
			if _, err := exec.LookPath(installer); err != nil {
				continue
			}
			fmt.Fprintf(os.Stderr, "Installing %s from conda-forge, once.\n", strings.Join(r.conda, ", "))
			args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
			_, err := output(ctx, "", installer, append(args, r.conda...)...)
			return err
		}
		return errors.New("neither micromamba nor conda is on PATH")
	})
	return []string{filepath.Join(dir, "bin")}, err
}

func fromModules(ctx context.Context, r recipe) ([]string, error) {
	root, err := ProjectRoot(ctx)
	if err != nil {
		return nil, err
	}
	module := filepath.Join(root, "hack", "programs")
	requirements, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return nil, err
	}
	dir, err := Cached(ctx, r.name+"-source", string(requirements), func(dir string) error {
		flags, err := linkerFlags(ctx, module)
		if err != nil {
			return err
		}
		for _, name := range slices.Sorted(maps.Keys(r.packages)) {
			fmt.Fprintf(os.Stderr, "Building %s from Go modules, once. This can take several minutes.\n", name)
			if _, err := output(ctx, module, "go", "build", "-ldflags", flags, "-o", filepath.Join(dir, name), r.packages[name]); err != nil {
				return err
			}
		}
		return nil
	})
	return []string{dir}, err
}

// linkerFlags stamps the release into the programs. Without it they call
// themselves v0.0.0, and charts that ask for a Kubernetes version refuse them.
func linkerFlags(ctx context.Context, module string) (string, error) {
	tag, err := output(ctx, module, "go", "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
	if err != nil {
		return "", err
	}
	release, err := version.ParseSemantic(tag)
	if err != nil {
		return "", err
	}
	flags := "-s -w"
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags += fmt.Sprintf(" -X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]d -X %[1]s.gitMinor=%[4]d", pkg, tag, release.Major(), release.Minor())
	}
	return flags, nil
}

// Cached returns the cache folder for name and inputs, and has fill create it
// if it is not there. The folder appears complete or not at all, and of
// several processes that ask at once only one fills it.
func Cached(ctx context.Context, name, inputs string, fill func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(inputs))
	dir := filepath.Join(cache, "plumbline-dev", fmt.Sprintf("%s-%x", name, digest[:4]))
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	defer func() { _ = lock.Unlock() }() // the end of the process releases it too
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	partial := dir + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return "", err
	}
	if err := fill(partial); err != nil {
		return "", errors.Join(err, os.RemoveAll(partial))
	}
	return dir, os.Rename(partial, dir)
}

// ProjectRoot returns the top folder of the checkout that holds the working directory.
func ProjectRoot(ctx context.Context) (string, error) {
	return output(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/plumbline-gitops/plumbline")
}

func output(ctx context.Context, dir, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", program, args[0], err, out, stderr.Bytes())
	}
	return strings.TrimSpace(string(out)), nil
}
