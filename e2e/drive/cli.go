package drive

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
)

// CLI is a plumbline binary aimed at one cluster.
type CLI struct {
	Binary, Kubeconfig, CacheDir string
	// Env holds further NAME=value entries. The caller's own PLUMBLINE_ variables are not passed on.
	Env []string
}

// Command returns the command for these arguments, not yet started.
func (c CLI) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.Binary, args...)
	cmd.Env = append(environmentWithout("PLUMBLINE_"), "KUBECONFIG="+c.Kubeconfig, "PLUMBLINE_CACHE_DIR="+c.CacheDir)
	cmd.Env = append(cmd.Env, c.Env...)
	return cmd
}

// Status runs `status -o json` with any further arguments. A printed report
// counts whatever the exit status; without one it returns an error.
func (c CLI) Status(ctx context.Context, args ...string) (Status, error) {
	var stderr bytes.Buffer
	cmd := c.Command(ctx, append([]string{"status", "-o", "json"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil && len(out) == 0 {
		return Status{}, fmt.Errorf("plumbline status: %w: %s", err, stderr.Bytes())
	}
	var status Status
	if err := json.Unmarshal(out, &status); err != nil {
		return Status{}, fmt.Errorf("plumbline status: %w in %q", err, out)
	}
	return status, nil
}
