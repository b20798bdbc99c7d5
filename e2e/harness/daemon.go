package harness

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/child"
)

// Daemon is a long-running plumbline process with a captured log.
type Daemon struct {
	*child.Process
	stopped bool
}

// StartDaemon starts a long-running command and stops it when the test ends.
// The test fails if the process reports a data race, or ends without being
// asked. A failed test shows the end of the log.
func (p Plumbline) StartDaemon(t testing.TB, args ...string) *Daemon {
	t.Helper()
	if p.Binary == Binary(t) { // Any other was chosen by the test.
		p.Binary = daemonBinary(t)
	}
	// The test's own context ends before its clean-up, and would kill the process.
	process, err := child.Start(p.Command(context.Background(), args...), filepath.Join(t.TempDir(), "plumbline.log"))
	must(t, err)
	d := &Daemon{Process: process}
	t.Cleanup(func() {
		d.Stop(t)
		failOnRace(t, d.Log())
		if t.Failed() {
			t.Logf("the log of plumbline %v ends:\n%s", args, d.Tail())
		}
	})
	return d
}

// Logged waits until the log matches a pattern, and returns its first group.
func (d *Daemon) Logged(t testing.TB, pattern string) string {
	t.Helper()
	var match []string
	Eventually(t, func() error {
		if match = regexp.MustCompile(pattern).FindStringSubmatch(d.Log()); match == nil {
			return fmt.Errorf("no %s in a log that ends:\n%s", pattern, d.Tail())
		}
		return nil
	})
	return match[1]
}

// URL waits until the process has logged the address of --listen.
func (d *Daemon) URL(t testing.TB) string {
	t.Helper()
	return "http://" + d.Logged(t, `listening.*?(127\.0\.0\.1:\d+)`)
}

// Stop sends SIGTERM, and fails the test unless the process then exits with status 0.
func (d *Daemon) Stop(t testing.TB) {
	t.Helper()
	if d.stopped {
		return
	}
	d.stopped = true
	if d.Exited() {
		t.Error("plumbline ended without being asked")
	}
	if err := d.Terminate(Patience); err != nil {
		t.Errorf("plumbline did not end cleanly: %v", err)
	}
}

// Kill ends the process as a crash would. It may also follow an expected exit.
func (d *Daemon) Kill() {
	d.stopped = true
	d.Process.Kill()
}
