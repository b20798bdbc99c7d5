package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bench/figures"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/operate"
)

// idleTime is long enough for every agent to beat, and for the hub to poll twice.
const idleTime = heartbeat * 7 / 6

// measure grows one fleet from a tenth of its size, because setting it up takes most of the time.
func (f *fleet) measure(ctx context.Context) (r results, err error) {
	r.options = f.options
	if err := f.join(ctx, f.clusters/10); err != nil {
		return r, err
	}
	started := time.Now()
	if err := f.deploy(ctx); err != nil {
		return r, err
	}
	r.firstDeploy = time.Since(started)
	if r.smallPage, err = f.timePage(ctx); err != nil {
		return r, err
	}
	if err := f.timeMoreNewcomers(ctx, &r.smallPage); err != nil {
		return r, err
	}
	if err := f.join(ctx, f.clusters); err != nil {
		return r, err
	}
	if f.seeded {
		err = f.seed(ctx, &r)
	} else {
		err = f.deploy(ctx)
	}
	if err != nil {
		return r, err
	}
	for _, step := range []func(context.Context, *results) error{f.rollouts, f.reconnect, f.idle} {
		if err := step(ctx, &r); err != nil {
			return r, err
		}
	}
	if r.unvisitedMiB, err = figures.PeakMiB(f.hub.PID()); err != nil {
		return r, err
	}
	log.Print("timing the overview")
	if r.page, err = f.timePage(ctx); err != nil {
		return r, err
	}
	etcd, apiServer := f.plane.PIDs()
	for peak, pid := range map[*float64]int{&r.hubMiB: f.hub.PID(), &r.apiServerMiB: apiServer, &r.etcdMiB: etcd} {
		if *peak, err = figures.PeakMiB(pid); err != nil {
			return r, err
		}
	}
	if err := f.timeMoreNewcomers(ctx, &r.page); err != nil {
		return r, err
	}
	r.visitedMiB, err = figures.PeakMiB(f.hub.PID())
	return r, err
}

func (f *fleet) rollouts(ctx context.Context, r *results) error {
	copies, err := f.copies(ctx)
	if err != nil {
		return err
	}
	text, err := json.Marshal(copies[0])
	if r.deploymentBytes = len(text); err != nil {
		return err
	}
	for range f.runs {
		mark, err := f.mark()
		if err != nil {
			return err
		}
		rollout, err := f.timed(func() error { return f.rollOut(ctx) })
		if err != nil {
			return err
		}
		inTime, err := f.writesSince(mark) // Sums that come later must not lengthen the baseline.
		if err == nil {
			err = f.settle(ctx)
		}
		if err != nil {
			return err
		}
		w, err := f.writesSince(mark)
		if err != nil {
			return err
		}
		bare, err := f.timed(func() error { return f.writeBare(ctx, copies, inTime.total()) })
		if err != nil {
			return err
		}
		log.Printf("a rollout of %d writes took %s", inTime.total(), rollout)
		log.Printf("as many bare writes took %s", bare)
		r.commits = append(r.commits, commit{w, inTime.total(), rollout, bare})
	}
	return nil
}

// rollOut lasts from a commit until the GitRepo says that it is Ready everywhere. It tells the hub of the commit as a webhook does.
func (f *fleet) rollOut(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, f.patience)
	defer cancel()
	repo := &api.GitRepo{}
	if err := f.objects.Get(ctx, client.ObjectKey{Namespace: workspace, Name: repoName}, repo); err != nil {
		return err
	}
	watch, err := f.objects.Watch(ctx, &api.GitRepoList{}, &client.ListOptions{Namespace: workspace, Raw: &metav1.ListOptions{ResourceVersion: repo.ResourceVersion}})
	if err != nil {
		return err
	}
	defer watch.Stop()
	if err := f.repo.change(ctx); err != nil {
		return err
	}
	if err := operate.Fetch(ctx, f.objects, repo); err != nil {
		return err
	}
	for event := range watch.ResultChan() {
		if repo, ok := event.Object.(*api.GitRepo); ok && f.converged(repo) {
			return nil
		}
	}
	return errors.Join(errors.New("the rollout did not converge"), ctx.Err())
}

// reconnect ends every agent, and starts them all at once.
func (f *fleet) reconnect(ctx context.Context, r *results) error {
	log.Print("reconnecting every agent")
	mark, err := f.mark()
	if err != nil {
		return err
	}
	for _, a := range f.agents {
		a.stop()
	}
	started := time.Now()
	for _, a := range f.agents {
		if err := a.start(ctx); err != nil {
			return err
		}
	}
	err = f.awaitAgents(ctx)
	if r.reconnectTime = time.Since(started); err != nil {
		return err
	}
	if err := f.settle(ctx); err != nil {
		return err
	}
	r.reconnect, err = f.writesSince(mark)
	return err
}

func (f *fleet) idle(ctx context.Context, r *results) error {
	log.Printf("idling for %s", idleTime)
	mark, err := f.mark()
	if err == nil {
		err = kube.Sleep(ctx, idleTime)
	}
	if err == nil {
		r.idle, err = f.writesSince(mark)
	}
	return err
}
