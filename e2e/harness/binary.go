package harness

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/gofrs/flock"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

var (
	plainBinary = sync.OnceValues(func() (string, error) { return build("plumbline") })
	raceBinary  = sync.OnceValues(func() (string, error) { return build("plumbline-race", "-race") })
)

// Binary returns the plumbline binary for short runs: the one that
// PLUMBLINE_TEST_BINARY names, or else one built from this checkout.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := plainBinary()
	must(t, err)
	return path
}

// daemonBinary has the race detector if the test has. Short runs do without:
// there are hundreds of them, and it would make each several times slower.
func daemonBinary(t testing.TB) string {
	t.Helper()
	info, ok := debug.ReadBuildInfo()
	if !ok || !slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return Binary(t)
	}
	path, err := raceBinary()
	must(t, err)
	return path
}

// build uses one path for all test packages, so that only the first one links.
func build(name string, flags ...string) (string, error) {
	if given := os.Getenv("PLUMBLINE_TEST_BINARY"); given != "" {
		return filepath.Abs(given)
	}
	root, err := programs.ProjectRoot(context.Background())
	if err != nil {
		return "", err
	}
	// `go test` caches a result until something that the test opened changes.
	// It cannot see what the compiler reads, so open the source folders here.
	for _, dir := range []string{"agent", "api", "bundle", "cmd", "diff", "gitsource", "internal"} {
		_ = filepath.WalkDir(filepath.Join(root, dir), func(string, fs.DirEntry, error) error { return nil })
	}
	path := filepath.Join(root, "bin", "e2e", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }() // the end of the process releases it too
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", path}, flags, []string{"./cmd/plumbline"})...)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build plumbline: %w\n%s", err, out)
	}
	return path, nil
}
