package harness

import (
	"context"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// commandTimeout ends a command that hangs.
const commandTimeout = 4 * time.Minute

// Plumbline runs the binary's commands against one cluster. Its fields may be changed between runs.
type Plumbline struct{ drive.CLI }

// Plumbline returns the binary signed in as the agent user, with an empty cache of its own.
func (c *Cluster) Plumbline(t testing.TB) Plumbline {
	t.Helper()
	return Plumbline{drive.CLI{Binary: Binary(t), Kubeconfig: c.Kubeconfig(controlplane.Agent), CacheDir: t.TempDir()}}
}

// Result is what a finished command left.
type Result struct {
	ExitCode       int
	Stdout, Stderr string
}

// Run runs a command to its end. Any exit status is a result, not a failure.
func (p Plumbline) Run(t testing.TB, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), commandTimeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := p.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if ctx.Err() != nil {
		t.Fatalf("plumbline %v did not exit within %s:\n%s", args, commandTimeout, stderr.String())
	}
	if exit := new(exec.ExitError); !errors.As(err, &exit) {
		must(t, err)
	}
	failOnRace(t, stderr.String())
	return Result{ExitCode: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

func failOnRace(t testing.TB, output string) {
	t.Helper()
	if start := strings.Index(output, "WARNING: DATA RACE"); start >= 0 {
		t.Errorf("plumbline has a data race:\n%s", output[start:])
	}
}
