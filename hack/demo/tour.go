package main

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/internal/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/controlplane/child"
)

func (s *stage) allReady(status drive.Status) bool {
	settings, web := status.Bundle("shop-settings"), status.Bundle("shop-web")
	return settings.State == "Ready" && settings.Commit == s.head && web.State == "Ready" && web.Commit == s.head
}

func (s *stage) deploy(ctx context.Context) (err error) {
	s.say("\n1. The agent deploys a git repository with two bundles.")
	args := []string{"agent", "--repo", s.repo.URL(), "--name", "shop", "--poll-interval", "1s", "--listen", "127.0.0.1:0"}
	s.show("plumbline", args, "")
	// Ctrl-C must not kill the agent outright; close stops it in good order.
	if s.agent, err = child.Start(s.cli.Command(context.WithoutCancel(ctx), args...), s.agentLog()); err != nil {
		return err
	}
	if err := s.await(ctx, "both bundles to be ready", s.allReady); err != nil {
		return err
	}
	return s.status(ctx)
}

func (s *stage) ignoredEdit(ctx context.Context) error {
	s.say("\n2. Someone changes the banner. A rule in settings/fleet.yaml allows that, so all stays quiet.")
	if err := s.kubectl(ctx, "-n", "shop", "patch", "configmap", "settings", "-p", `{"data":{"banner":"Back at noon"}}`); err != nil {
		return err
	}
	select {
	case <-time.After(2 * time.Second): // time for the agent to object, if it were going to
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.await(ctx, "both bundles to stay ready", s.allReady); err != nil {
		return err
	}
	return s.status(ctx)
}

func (s *stage) handEdit(ctx context.Context) error {
	s.say("\n3. Someone swaps the image by hand. That is drift: reported with its writer, and left in place.")
	if err := s.kubectl(ctx, "-n", "shop", "set", "image", "deployment/web", "web=nginx:hotfix"); err != nil {
		return err
	}
	err := s.await(ctx, "the edit to be reported", func(status drive.Status) bool { return status.Bundle("shop-web").State == "Modified" })
	if err != nil {
		return err
	}
	return s.status(ctx)
}

func (s *stage) commit(ctx context.Context) (err error) {
	s.say("\n4. A commit lands. It replaces the swapped image, and the banner survives.\n")
	err = errors.Join(
		s.edit("web/kustomization.yaml", "newTag: 1.28-alpine", "newTag: 1.29-alpine"),
		s.edit("settings/settings.yaml", "currency: EUR", "currency: CHF"))
	if err != nil {
		return err
	}
	if s.head, err = s.repo.CommitAll(ctx, "Update nginx and the currency"); err != nil {
		return err
	}
	if err := s.await(ctx, "the commit to land", s.allReady); err != nil {
		return err
	}
	return errors.Join(
		s.status(ctx),
		s.kubectl(ctx, "-n", "shop", "get", "deployment", "web", "-o", "jsonpath={.spec.template.spec.containers[0].image}"),
		s.kubectl(ctx, "-n", "shop", "get", "configmap", "settings", "-o", "jsonpath={.data}"))
}

func (s *stage) invite() {
	s.say(`
The cluster and the agent are still running. Try them in another terminal:

   export KUBECONFIG=%s
   export PATH=%s:%s:"$PATH"
   kubectl get gitrepos,bundledeployments -n plumbline-system
   kubectl -n shop delete service web
   plumbline status

Commits in %s land within seconds.
The agent's log is %s.
Ctrl-C stops everything and removes these files.`,
		quote(s.plane.Kubeconfig(controlplane.Person)), quote(filepath.Dir(s.cli.Binary)), quote(filepath.Dir(s.plane.KubectlPath())),
		s.repo.Dir, s.agentLog())
}
