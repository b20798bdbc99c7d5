package harness

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
)

// Agent is `plumbline agent` for one repository.
type Agent struct {
	Plumbline
	Name string
	Repo *Repo
	// Flags are added to every run, such as --path.
	Flags []string
}

// Agent prepares an agent that serves repo under that name. It starts nothing.
func (c *Cluster) Agent(t testing.TB, name string, repo *Repo, flags ...string) *Agent {
	t.Helper()
	return &Agent{Plumbline: c.Plumbline(t), Name: name, Repo: repo, Flags: flags}
}

func (a *Agent) args(mode ...string) []string {
	return slices.Concat([]string{"agent", "--repo", a.Repo.URL(), "--name", a.Name}, mode, a.Flags)
}

// Once runs `agent --once`.
func (a *Agent) Once(t testing.TB) Result {
	t.Helper()
	return a.Run(t, a.args("--once")...)
}

// Start runs the agent as a daemon that polls four times a second.
func (a *Agent) Start(t testing.TB) *Daemon {
	t.Helper()
	return a.StartDaemon(t, a.args("--poll-interval", "250ms", "--listen", "127.0.0.1:0")...)
}

// TryStatus returns the repository's status. It is an error if the status is
// not yet about the repository's Head.
func (a *Agent) TryStatus(ctx context.Context) (drive.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	status, err := a.CLI.Status(ctx, "--name", a.Name)
	if err == nil && !status.At(a.Repo.Head) {
		err = fmt.Errorf("no status for commit %s: %+v", a.Repo.Head, status.Repos)
	}
	return status, err
}

// Status is TryStatus, with an error failing the test.
func (a *Agent) Status(t testing.TB) drive.Status {
	t.Helper()
	status, err := a.TryStatus(t.Context())
	must(t, err)
	return status
}

// Await returns the first status about the repository's Head that is accepted.
func (a *Agent) Await(t testing.TB, accept func(drive.Status) bool) drive.Status {
	t.Helper()
	var status drive.Status
	Eventually(t, func() (err error) {
		if status, err = a.TryStatus(t.Context()); err == nil && !accept(status) {
			err = fmt.Errorf("the status is still %+v", status)
		}
		return err
	})
	return status
}
