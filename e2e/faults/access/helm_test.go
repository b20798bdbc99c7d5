package access

import (
	"os/exec"
	"path/filepath"

	"github.com/plumbline-gitops/plumbline/e2e/faults/stage"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// installRelease installs a chart of one template with the real helm program.
func installRelease(s *stage.Stage, namespace, name, template string) {
	helm, err := programs.Helm(s.Context())
	s.Must(err)
	folder := gittest.NewRepo(s)
	folder.Write(chart(name, "{}", s.Expand(template)))
	cmd := exec.Command(helm.Path, "install", name, filepath.Join(folder.Dir, name), "--namespace="+s.Expand(namespace))
	cmd.Env = []string{"HOME=" + s.TempDir(), "KUBECONFIG=" + s.Cluster.Kubeconfig(controlplane.Person)}
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Fatalf("helm install: %v\n%s", err, out)
	}
}
