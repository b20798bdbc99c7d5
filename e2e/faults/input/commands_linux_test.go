package input_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plumbline-gitops/plumbline/bench/figures"
	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// Unchecked, this template copies 2 GB three times, in steps that nothing inside its process can interrupt.
func TestOneHugeValueStopsNearTheMemoryLimit(t *testing.T) {
	dir, cli := t.TempDir(), drive.CLI{Binary: harness.Binary(t), CacheDir: t.TempDir()}
	must(t, os.Mkdir(filepath.Join(dir, "templates"), 0o755))
	for name, content := range chart(`{{ indent 2000000000 "x" | len }}`) {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	for range 3 {
		cmd := cli.Command(t.Context(), "render", dir)
		out, err := cmd.CombinedOutput()
		if err == nil || !strings.Contains(string(out), "stopped at the memory limit of 512Mi") {
			t.Fatalf("got %v: %s", err, out)
		}
		own, err := figures.PeakMiB(os.Getpid()) // A child's peak starts at its parent's.
		must(t, err)
		if peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10); peak > max(own, 1536) {
			t.Errorf("the worker took %.0f MiB", peak)
		}
	}
}
