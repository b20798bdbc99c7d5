//go:build bench

package cluster

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/bench/figures"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/child"
)

// baseline returns the command that applies a folder. Its tool remembers nothing, so every step is a whole pass.
type baseline func(s *site, dir string) *exec.Cmd

func kubectl(s *site, dir string) *exec.Cmd {
	return exec.Command(s.KubectlPath(), "apply", "--server-side", "--recursive", "--filename", dir)
}

func buildFlux(b *testing.B) baseline {
	binary := filepath.Join(b.TempDir(), "flux")
	if out, err := exec.Command("go", "build", "-C", "../flux", "-o", binary, ".").CombinedOutput(); err != nil {
		b.Fatalf("building the Flux baseline: %v\n%s", err, out)
	}
	return func(_ *site, dir string) *exec.Cmd { return exec.Command(binary, dir) }
}

// run adds one run to r.
func (command baseline) run(b *testing.B, w workload, r *result) {
	s, dir, scratch := newSite(b, w), b.TempDir(), b.TempDir()
	defer s.Stop()
	peak := 0.0
	pass := func() time.Duration {
		cmd := command(s, dir)
		cmd.Env = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig(controlplane.Agent), "KUBECACHEDIR="+scratch, "KUBERC=off")
		began := time.Now()
		process, err := child.Start(cmd, filepath.Join(scratch, "log"))
		must(b, err)
		for {
			select {
			case <-process.Done():
				if !cmd.ProcessState.Success() {
					b.Fatal(process.Tail())
				}
				return time.Since(began)
			case <-time.After(50 * time.Millisecond):
				mib, _ := figures.PeakMiB(process.PID()) // It may just have ended.
				peak = max(peak, mib)
			}
		}
	}
	writeManifests(b, dir, w.files())
	s.measure(b, &r.firstSync, 0, pass)
	s.expectDeployed(b, w)
	files, object := w.change(0)
	writeManifests(b, dir, files)
	s.measure(b, &r.change, 0, pass)
	s.expectChanged(b, object)
	s.measure(b, &r.recheck, 0, pass)
	r.peakMiB = append(r.peakMiB, peak)
}

func writeManifests(b *testing.B, dir string, files map[string]string) {
	for name, content := range files {
		if path := filepath.Join(dir, name); !strings.HasSuffix(name, "/fleet.yaml") {
			must(b, os.MkdirAll(filepath.Dir(path), 0o755))
			must(b, os.WriteFile(path, []byte(content), 0o644))
		}
	}
}
