package verdict

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

const (
	inSync   = "in-sync"
	modified = "modified"
	failed   = "error"
)

func anyVerdict(verdict) error { return nil }

// verdict sums up the status of all bundles of a repository.
type verdict struct {
	state   string
	objects []string // Kind/name of each modified object, sorted
	message string
}

func summarize(status drive.Status) verdict {
	repo := status.Repos[0]
	messages := []string{repo.Error}
	var objects, otherStates []string
	for _, bundle := range status.Bundles {
		messages = append(messages, bundle.Message)
		if !bundle.InSync() {
			otherStates = append(otherStates, bundle.State)
		}
		for _, object := range bundle.Modified {
			objects = append(objects, object.Kind+"/"+object.Name)
			messages = append(messages, object.Patch)
		}
	}
	v := verdict{state: inSync, message: strings.TrimSpace(strings.Join(messages, " "))}
	switch {
	case repo.Error != "" || slices.Contains(otherStates, "ErrApplied"):
		v.state = failed
	case len(objects) > 0:
		v.state, v.objects = modified, sortedSet(objects)
	case len(otherStates) > 0:
		v.state = strings.Join(sortedSet(otherStates), "/")
	}
	return v
}

func sortedSet(items []string) []string { return slices.Compact(slices.Sorted(slices.Values(items))) }

// looker is one way of running the agent.
type looker interface {
	// look lets the agent handle the newest commit and the cluster as it is now.
	// A daemon has its time to reach a verdict that ready accepts.
	look(t *testing.T, ready func(verdict) error) verdict
	// catchUp lets the agent answer what has changed in the cluster since its last look.
	catchUp(t *testing.T)
	// idle lets the agent look again, when nothing has changed.
	idle(t *testing.T) verdict
	watches() bool
}

type once struct{ agent *harness.Agent }

func newOnce(agent *harness.Agent) looker { return once{agent} }

func (once) watches() bool { return false }

func (o once) catchUp(t *testing.T) { o.look(t, anyVerdict) }

func (o once) idle(t *testing.T) verdict { return o.look(t, anyVerdict) }

func (o once) look(t *testing.T, _ func(verdict) error) verdict {
	must(t, os.RemoveAll(o.agent.CacheDir))
	result := o.agent.Once(t)
	status, err := o.agent.TryStatus(t.Context())
	if err != nil {
		t.Fatalf("%v; exit %d: %s", err, result.ExitCode, result.Stderr)
	}
	v, wantCode := summarize(status), 0
	if v.state == failed {
		wantCode = 1
	}
	if result.ExitCode != wantCode {
		t.Fatalf("exit %d with verdict %s: %s", result.ExitCode, v.state, result.Stderr)
	}
	return v
}

type daemon struct {
	agent   *harness.Agent
	process *harness.Daemon
}

// idlePolls is for how many polls a daemon that is in sync must send no request.
const idlePolls = 4

func newDaemon(agent *harness.Agent) looker {
	agent.Flags = append(agent.Flags, "--poll-interval=100ms")
	return &daemon{agent: agent}
}

func (*daemon) watches() bool { return true }

func (d *daemon) look(t *testing.T, ready func(verdict) error) (v verdict) {
	if d.process == nil {
		d.process = d.agent.Start(t)
	}
	harness.Eventually(t, func() error {
		d.process.AwaitIdle(t, d.agent.Name, 1)
		status, err := d.agent.TryStatus(t.Context())
		if err != nil {
			return err
		}
		v = summarize(status)
		return ready(v)
	})
	return v
}

// catchUp also waits out the retries, so that no timer is left which could bring a request after idle has returned.
func (d *daemon) catchUp(t *testing.T) {
	harness.Eventually(t, func() error {
		if d.process.AwaitIdle(t, d.agent.Name, 1).Retrying > 0 {
			return errors.New("in sync, but a retry is scheduled")
		}
		return nil
	})
}

func (d *daemon) idle(t *testing.T) verdict {
	if d.process.AwaitIdle(t, d.agent.Name, idlePolls).Retrying > 0 {
		t.Fatal("a retry was scheduled while idle")
	}
	return summarize(d.agent.Status(t))
}
