package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// heartbeat is the real agent's default.
const heartbeat = 30 * time.Second

// agent simulates a cluster that applies each grant at once. Its link to the hub is the real one:
// it joins, beats, watches, and decides whether a status has to be written.
type agent struct {
	config upstream.Config
	// credentials and verdicts outlast a restart, as the real agent's Secret and records do.
	credentials upstream.Credentials
	verdicts    map[string]api.BundleDeploymentStatus
	// reported counts the deployments that the last round since the start has reported on.
	reported atomic.Int64
	stop     func()
}

func newAgent(url string, ca []byte) *agent {
	return &agent{
		config:   upstream.Config{URL: url, CA: ca, Heartbeat: heartbeat, Renew: 24 * time.Hour},
		verdicts: map[string]api.BundleDeploymentStatus{}, stop: func() {},
	}
}

// Load implements upstream.Store.
func (a *agent) Load(context.Context) (upstream.Credentials, error) { return a.credentials, nil }

// Save implements upstream.Store.
func (a *agent) Save(_ context.Context, c upstream.Credentials) error {
	a.credentials = c
	return nil
}

// start opens a new connection, with nothing cached.
func (a *agent) start(ctx context.Context) error {
	log := slog.New(slog.DiscardHandler)
	link, err := upstream.Connect(ctx, a.config, a, log)
	if err != nil {
		return err
	}
	a.reported.Store(0)
	changed := make(chan struct{}, 1)
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	workers.Go(func() { _ = link.Keep(ctx, log, signal) }) // Without heartbeats the fleet does not converge.
	workers.Go(func() {
		view := link.View(signal)
		defer view.Close()
		for {
			var again <-chan time.Time
			if a.report(ctx, link, view) != nil {
				again = time.After(time.Second)
			}
			select {
			case <-ctx.Done():
				return
			case <-changed:
			case <-again:
			}
		}
	})
	a.stop = func() {
		cancel()
		workers.Wait()
		link.Close()
	}
	return nil
}

// report offers the link every bundle's status on every event, as the real agent does.
func (a *agent) report(ctx context.Context, link *upstream.Link, view *kube.View) error {
	inTouch := link.InTouch()
	deployments, err := link.Deployments(ctx, view, repoName)
	for _, d := range deployments {
		err = errors.Join(err, link.Report(ctx, view, d, a.verdict(d)))
	}
	if err == nil && inTouch {
		a.reported.Store(int64(len(deployments)))
	}
	return err
}

func (a *agent) verdict(d upstream.Deployment) api.BundleDeploymentStatus {
	s, g := a.verdicts[d.Name], d.Spec.Grant
	if s.Commit != g.Commit {
		s = healthy(d.Name, g, s.History)
		a.verdicts[d.Name] = s
	}
	return s
}

// healthy returns the status of a bundle whose objects are all applied and ready.
func healthy(bundle string, g *api.Grant, history []api.Revision) api.BundleDeploymentStatus {
	revision := api.Revision{Commit: g.Commit, Seen: g.Issued, CommitInfo: api.CommitInfo{Author: "Benchmark", Subject: "Change a setting"}}
	b := status.Bundle{Commit: g.Commit, History: slices.Concat([]api.Revision{revision}, history[:min(len(history), 9)]), Findings: status.Findings{}}
	for _, object := range objects {
		object.Namespace = bundle
		b.Findings[object.ID()] = status.Finding{Ref: object, Source: bundle + "/" + fileOf(object), Live: object.Empty()}
	}
	return b.Status()
}
