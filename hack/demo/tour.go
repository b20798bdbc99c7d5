package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
)

var listening = regexp.MustCompile(`listening.*?(127\.0\.0\.1:\d+)`)

func (s *stage) join(ctx context.Context) error {
	s.say("\n1. Three clusters join the hub, each with a token that works once.\n")
	daemon, err := s.start(ctx, hub, "hub", "--poll-interval", "1s", "--leader-elect=false", "--listen", "127.0.0.1:0")
	if err != nil {
		return err
	}
	err = s.until(ctx, "the hub to start", func() error {
		address := listening.FindStringSubmatch(daemon.Log())
		if address == nil {
			return errors.New("it does not listen")
		}
		s.hubURL = "http://" + address[1]
		_, err := s.planes[0].Kubectl(ctx, "get", "--raw", "/apis/plumbline.dev/v1alpha1/clusterregistrations")
		return err
	})
	if err != nil {
		return err
	}
	for _, m := range members {
		args, file := []string{"cluster", "add", m.name, "--label", m.label, "-o", "config"}, m.name+".yaml"
		s.say("   $ %s > %s", commandLine("plumbline", args), file)
		var stderr strings.Builder
		add := s.cli.Command(ctx, args...)
		add.Stderr = &stderr
		config, err := add.Output()
		if err != nil {
			return fmt.Errorf("adding cluster %s: %w: %s", m.name, err, &stderr)
		}
		if err := os.WriteFile(filepath.Join(s.dir, file), config, 0o600); err != nil {
			return err
		}
		if _, err := s.start(ctx, m.name, "agent", "--config", file, "--context", m.name, "--hub-heartbeat", "10s"); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) allReady(status drive.Status) bool {
	return len(status.Bundles) == 2*len(members) &&
		!slices.ContainsFunc(status.Bundles, func(b drive.BundleStatus) bool { return b.State != "Ready" || b.Commit != s.head })
}

func (s *stage) deploy(ctx context.Context) error {
	s.say("\n2. One GitRepo gives all three a repository with two bundles.")
	manifest := fmt.Sprintf(`apiVersion: plumbline.dev/v1alpha1
kind: GitRepo
metadata: {name: shop, namespace: plumbline-system}
spec:
  repo: %q
  targets: [{clusterSelector: {}}]
`, s.repo.URL())
	out, err := s.planes[0].KubectlWithInput(ctx, manifest, "apply", "-f", "-")
	if s.show("kubectl", []string{"apply", "-f", "-"}, manifest+out); err != nil {
		return err
	}
	if err := s.await(ctx, "both bundles to be ready", s.allReady); err != nil {
		return err
	}
	return s.plumbline(ctx, "status")
}

func (s *stage) ignoredEdit(ctx context.Context) error {
	s.say("\n3. Someone changes the banner on east. A rule in settings/fleet.yaml allows that, so all stays quiet.")
	if err := s.kubectl(ctx, "--context", "east", "-n", "shop", "patch", "configmap", "settings", "-p", `{"data":{"banner":"Back at noon"}}`); err != nil {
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
	return s.kubectl(ctx, "-n", "plumbline-system", "get", "bundles")
}

func (s *stage) handEdit(ctx context.Context) error {
	s.say("\n4. Someone swaps the image on east by hand. That is drift: the hub shows it with its writer, and it is left in place.")
	if err := s.kubectl(ctx, "--context", "east", "-n", "shop", "set", "image", "deployment/web", "web=nginx:hotfix"); err != nil {
		return err
	}
	err := s.await(ctx, "the edit to be reported", func(status drive.Status) bool {
		return slices.ContainsFunc(status.Bundles, func(b drive.BundleStatus) bool { return b.State == "Modified" })
	})
	if err != nil {
		return err
	}
	return s.plumbline(ctx, "status")
}

func (s *stage) commit(ctx context.Context) (err error) {
	s.say("\n5. A commit rolls out, to the canary first. It replaces the swapped image, and the banner survives.\n")
	err = errors.Join(
		s.edit("web/kustomization.yaml", "newTag: 1.28-alpine", "newTag: 1.29-alpine"),
		s.edit("settings/settings.yaml", "currency: EUR", "currency: CHF"))
	if err != nil {
		return err
	}
	if s.head, err = s.repo.CommitAll(ctx, "Update nginx and the currency"); err != nil {
		return err
	}
	if err := s.plumbline(ctx, "rollout", "status", "bundle/shop-web", "--watch", "--timeout", "3m", "--commit", s.head); err != nil {
		return err
	}
	if err := s.await(ctx, "the commit to land", s.allReady); err != nil {
		return err
	}
	return errors.Join(
		s.kubectl(ctx, "--context", "east", "-n", "shop", "get", "deployment", "web", "-o", "jsonpath={.spec.template.spec.containers[0].image}"),
		s.kubectl(ctx, "--context", "east", "-n", "shop", "get", "configmap", "settings", "-o", "jsonpath={.data}"))
}

// crashingTag is that of an image which the simulated nodes fail to keep running.
const crashingTag = "1.30-crashing"

func (s *stage) crash(ctx context.Context) error {
	s.say("\n6. A commit brings an image that crashes. It gets no further than the canary, and the hub says why.\n")
	for _, node := range s.nodes {
		node.FailImage("nginx:" + crashingTag)
	}
	if err := s.retag(ctx, "1.29-alpine", crashingTag, "Try the next nginx"); err != nil {
		return err
	}
	err := s.await(ctx, "the crash to be reported", func(status drive.Status) bool {
		return slices.ContainsFunc(status.Bundles, func(b drive.BundleStatus) bool { return strings.Contains(b.Message, "CrashLoopBackOff") })
	})
	if err != nil {
		return err
	}
	if err := s.plumbline(ctx, "explain", "shop-web", "--cluster", "canary"); err != nil {
		return err
	}
	s.say("\n   Another commit takes it back.")
	if err := s.retag(ctx, crashingTag, "1.29-alpine", "Go back to the nginx that works"); err != nil {
		return err
	}
	return s.plumbline(ctx, "rollout", "status", "bundle/shop-web", "--watch", "--timeout", "3m", "--commit", s.head)
}

func (s *stage) retag(ctx context.Context, from, to, subject string) (err error) {
	if err := s.edit("web/kustomization.yaml", "newTag: "+from, "newTag: "+to); err != nil {
		return err
	}
	s.head, err = s.repo.CommitAll(ctx, subject)
	return err
}

var pageLink = regexp.MustCompile(`(http://\S+/open\S+)\n`)

func (s *stage) page(ctx context.Context) error {
	s.say("\n7. The web page shows all of this as it happens. Its link works once.\n")
	daemon, err := s.start(ctx, "ui", "ui")
	if err != nil {
		return err
	}
	return s.until(ctx, "the page to start", func() error {
		link := pageLink.FindStringSubmatch(daemon.Log())
		if link == nil {
			return errors.New("it has printed no link")
		}
		s.say("   %s", link[1])
		return nil
	})
}

func (s *stage) invite() {
	s.say(`
The hub and its clusters are still running. Try them in another terminal:

   export KUBECONFIG=%s
   export PATH=%s:%s:"$PATH"
   kubectl get plumbline -n plumbline-system
   kubectl --context west -n shop delete service web
   plumbline status
   plumbline rollback shop

The contexts are hub, canary, east and west. The hub listens on %s.
Commits in %s roll out within seconds.
The logs are %s.
Ctrl-C stops everything and removes these files.`,
		quote(s.cli.Kubeconfig), quote(filepath.Dir(s.cli.Binary)), quote(filepath.Dir(s.planes[0].KubectlPath())),
		s.hubURL, s.repo.Dir, filepath.Join(s.dir, "*.log"))
}
