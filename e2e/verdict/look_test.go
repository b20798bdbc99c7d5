package verdict

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

const (
	inSync   = "in-sync"
	modified = "modified"
	failed   = "error"
)

func anyVerdict(verdict) error { return nil }

// settle is how long a daemon has to react before each look.
const settle = time.Second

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
	watches() bool
}

type once struct{ agent *harness.Agent }

func (once) watches() bool { return false }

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

func (*daemon) watches() bool { return true }

func (d *daemon) look(t *testing.T, ready func(verdict) error) verdict {
	if d.process == nil {
		d.process = d.agent.Start(t)
	}
	deadline := time.Now().Add(harness.Patience)
	for {
		time.Sleep(settle)
		if d.process.Exited() {
			t.Fatal("the agent exited")
		}
		status, err := d.agent.TryStatus(t.Context())
		if time.Now().After(deadline) {
			must(t, err)
			return summarize(status)
		}
		if err != nil {
			continue
		}
		if v := summarize(status); ready(v) == nil {
			return v
		}
	}
}
