//go:build bench

package cluster

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bench/figures"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

const (
	repoName       = "bench"
	agentNamespace = "plumbline-system"
	// repeats is how often a run takes each of the steps that last only milliseconds.
	repeats = 5
	// settling is how long the agent must send nothing for a step to be over.
	settling = 400 * time.Millisecond
)

// agentRun is one run of the agent, as a daemon with its default settings but for the poll interval.
type agentRun struct {
	*site
	*result
	git    *gitHost
	daemon *harness.Daemon
	peak   float64
	// workers gets the peak memory of the daemon's workers, once it has ended.
	workers chan float64
}

// runAgent adds one run to r.
func runAgent(b *testing.B, w workload, r *result) {
	a := &agentRun{site: newSite(b, w), result: r, git: newGitHost(b)}
	defer a.Stop()
	if w.history > 0 {
		a.git.History(w.history)
	}
	a.syncFirst(b, a.git.Commit("Add the workload", w.files()), w.bundles, "--path", "apps")
	a.expectDeployed(b, w)
	for n := range repeats {
		files, obj := w.change(n)
		a.commit(b, files)
		a.expectChanged(b, obj)
	}
	a.idleAndRestart(b, w.bundles, "--path", "apps")
	for n := range repeats {
		a.editByHand(b, bundleName(repeats+n))
	}
	a.finish(b)
}

// runAgentOnFolder adds one run on a copy of somebody's manifests, as one bundle.
func runAgentOnFolder(b *testing.B, dir string, r *result) {
	a := &agentRun{site: newSite(b, workload{}), result: r, git: newGitHost(b)}
	defer a.Stop()
	must(b, os.CopyFS(filepath.Join(a.git.Dir, "manifests"), os.DirFS(dir)))
	a.syncFirst(b, a.git.Commit("Add the manifests", nil), 1)
	a.idleAndRestart(b, 1)
	a.finish(b)
}

// start runs the agent with an empty cache.
func (a *agentRun) start(b *testing.B, flags ...string) {
	a.daemon = a.Plumbline(b).StartDaemon(b, append([]string{"agent", "--repo", a.git.url, "--name", repoName, "--poll-interval", "1s"}, flags...)...)
	a.workers = make(chan float64, 1)
	go func() { a.workers <- sampleWorkers(a.daemon.PID(), a.daemon.Done()) }()
}

func (a *agentRun) stop(b *testing.B) {
	mib, err := figures.PeakMiB(a.daemon.PID())
	must(b, err)
	a.daemon.Stop(b)
	a.peak = max(a.peak, mib+<-a.workers)
}

func (a *agentRun) finish(b *testing.B) {
	a.stop(b)
	a.peakMiB = append(a.peakMiB, a.peak)
}

// syncFirst takes the time from the start of the process until the GitRepo reports every bundle as applied.
func (a *agentRun) syncFirst(b *testing.B, commit string, bundles int, flags ...string) {
	a.measure(b, &a.firstSync, settling, func() time.Duration {
		handled := watchFor(b, a.site, "gitrepos", repoName, func(repo *api.GitRepo) bool {
			sum := repo.Status.Summary
			if sum.ErrApplied > 0 || repo.Status.Error != "" {
				b.Fatal(repo.Status.Display.Message)
			}
			return repo.Status.Commit == commit && sum.Ready+sum.NotReady == bundles
		})
		began := time.Now()
		a.start(b, flags...)
		handled()
		return time.Since(began)
	})
	seconds, err := processorSeconds(a.daemon.PID())
	must(b, err)
	a.processorSeconds = append(a.processorSeconds, seconds)
}

// commit takes the time from the poll until the GitRepo reports the commit as handled.
func (a *agentRun) commit(b *testing.B, files map[string]string) {
	a.measure(b, &a.change, settling, func() time.Duration {
		var handled func()
		began := a.git.atPoll(b, func() {
			commit := a.git.Commit("Change one object", files)
			handled = watchFor(b, a.site, "gitrepos", repoName, func(repo *api.GitRepo) bool { return repo.Status.Commit == commit })
		})
		handled()
		return time.Since(began)
	})
}

// idleAndRestart counts the requests of three polls, and those of a new process until it has judged every bundle.
func (a *agentRun) idleAndRestart(b *testing.B, bundles int, flags ...string) {
	a.measure(b, &a.recheck, settling, func() time.Duration {
		for range 3 {
			a.git.atPoll(b, func() {})
		}
		return 0
	})
	a.stop(b)
	a.measure(b, &a.restart, 3*time.Second, func() time.Duration {
		began := time.Now()
		for a.start(b, flags...); strings.Count(a.daemon.Log(), "msg=state ") < bundles; time.Sleep(20 * time.Millisecond) {
			if a.daemon.Exited() || time.Since(began) > patience {
				b.Fatal("the agent has not judged every bundle")
			}
		}
		return time.Since(began)
	})
}

// editByHand takes the time from sending an edit until the BundleDeployment shows it.
func (a *agentRun) editByHand(b *testing.B, app string) {
	a.measure(b, &a.handEdit, settling, func() time.Duration {
		modified := watchFor(b, a.site, "bundledeployments", repoName+"-apps-"+app, func(d *api.BundleDeployment) bool { return len(d.Status.ModifiedStatus) > 0 })
		began := time.Now()
		_, err := a.client.CoreV1().ConfigMaps(namespace).Patch(b.Context(), app+"-flags", types.MergePatchType,
			[]byte(`{"data":{"level":"trace"}}`), metav1.PatchOptions{FieldManager: "kubectl-edit"})
		must(b, err)
		modified()
		return time.Since(began)
	})
}

// watchFor starts a watch on one of Plumbline's objects. The function that it returns waits until a version is accepted.
func watchFor[T any](b *testing.B, s *site, resource, name string, accept func(*T) bool) (wait func()) {
	ctx, cancel := context.WithTimeout(b.Context(), patience)
	stream, err := s.dynamic.Resource(api.GroupVersion.WithResource(resource)).Namespace(agentNamespace).
		Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name, ResourceVersion: "0"})
	must(b, err)
	b.Cleanup(cancel)
	return func() {
		defer cancel()
		for event := range stream.ResultChan() {
			if obj, ok := event.Object.(*object.Object); ok {
				typed, err := kube.Decode[T](obj)
				if must(b, err); accept(typed) {
					return
				}
			}
		}
		b.Fatalf("%s/%s has not come to the expected state", resource, name)
	}
}
