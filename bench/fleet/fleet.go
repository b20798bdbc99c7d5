package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/child"
)

const (
	workspace = "fleet"
	repoName  = "shop"
	// concurrency is the hub's default, and is used for the bare writes too.
	concurrency = 16
)

// fleet is a hub, its API server and its simulated agents.
type fleet struct {
	options
	dir     string
	plane   *controlplane.ControlPlane
	objects client.WithWatch
	// hub is nil while it is stopped on purpose.
	hub    *child.Process
	url    string
	repo   *repository
	agents []*agent
	// waves holds the labels of the clusters that are targeted.
	waves []string
}

// start returns a fleet without clusters. The caller stops it even after an error.
func start(ctx context.Context, o options) (f *fleet, err error) {
	ctrllog.SetLogger(logr.Discard())
	f = &fleet{options: o}
	if f.dir, err = os.MkdirTemp("", "plumbline-bench-"); err != nil {
		return f, err
	}
	policy := filepath.Join(f.dir, "audit-policy.yaml")
	if err := os.WriteFile(policy, []byte(auditPolicy), 0o600); err != nil {
		return f, err
	}
	if f.plane, err = controlplane.Start(ctx, controlplane.Options{APIServerFlags: []string{"--audit-policy-file=" + policy}}); err != nil {
		return f, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(api.AddToScheme(scheme), corev1.AddToScheme(scheme), rbacv1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme)); err != nil {
		return f, err
	}
	if err := f.startHub(ctx); err != nil {
		return f, f.explain(err)
	}
	if f.objects, err = client.NewWithWatch(f.plane.Config(controlplane.Person), client.Options{Scheme: scheme}); err != nil {
		return f, err
	}
	if f.repo, err = newRepository(ctx, filepath.Join(f.dir, "repo"), o.bundles); err != nil {
		return f, err
	}
	return f, errors.Join(
		f.objects.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: workspace}}),
		f.admitVisitors(ctx),
		f.objects.Create(ctx, defaultGroup()),
		f.objects.Create(ctx, &api.GitRepo{ObjectMeta: metav1.ObjectMeta{Namespace: workspace, Name: repoName}, Spec: api.GitRepoSpec{Repo: f.repo.URL()}}),
	)
}

var listening = regexp.MustCompile(`listening.*?(127\.0\.0\.1:\d+)`)

func (f *fleet) startHub(ctx context.Context) error {
	cmd := exec.Command(f.binary, "hub", "--kubeconfig", f.plane.Kubeconfig(controlplane.Agent), "--listen", "127.0.0.1:0", "--cache-dir", filepath.Join(f.dir, "cache"))
	hub, err := child.Start(cmd, filepath.Join(f.dir, fmt.Sprintf("hub-%d.log", time.Now().UnixNano())))
	if err != nil {
		return err
	}
	f.hub = hub
	return f.await(ctx, "the hub to start", 100*time.Millisecond, func() (string, error) {
		address := listening.FindStringSubmatch(f.hub.Log())
		if address == nil {
			return "it does not listen", nil
		}
		f.url = "http://" + address[1]
		if _, err := (&visitor{}).get(ctx, f.url+"/readyz"); err != nil {
			return err.Error(), nil //nolint:nilerr // It is not ready yet.
		}
		return "", nil
	})
}

func (f *fleet) stop() {
	for _, a := range f.agents {
		a.stop()
	}
	if f.hub != nil {
		f.hub.Kill()
	}
	if f.plane != nil {
		f.plane.Stop()
	}
	_ = os.RemoveAll(f.dir) // At worst a temporary folder is left behind.
}

func (f *fleet) explain(err error) error {
	if f.hub == nil {
		return err
	}
	return fmt.Errorf("%w\nthe hub's log ends:\n%s", err, f.hub.Tail())
}

// await calls lacking until it returns "", and shows what it returns now and then.
func (f *fleet) await(ctx context.Context, what string, interval time.Duration, lacking func() (string, error)) error {
	for started, shown := time.Now(), time.Now(); ; {
		lack, err := lacking()
		switch {
		case err != nil:
			return fmt.Errorf("waiting for %s: %w", what, err)
		case lack == "":
			return nil
		case f.hub != nil && f.hub.Exited():
			return errors.New("the hub has ended")
		case time.Since(started) > f.patience:
			return fmt.Errorf("gave up waiting for %s: %s", what, lack)
		case time.Since(shown) > 15*time.Second:
			log.Printf("waiting for %s: %s", what, lack)
			shown = time.Now()
		}
		if err := kube.Sleep(ctx, interval); err != nil {
			return err
		}
	}
}

// join lets clusters join as real ones do, until there are size. They are not targeted yet.
func (f *fleet) join(ctx context.Context, size int) error {
	log.Printf("growing to %d clusters", size)
	config := f.plane.Config(controlplane.Person)
	group, joining := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i := len(f.agents); i < size; i++ {
		a := newAgent(config.Host, config.CAData)
		f.agents = append(f.agents, a)
		group.Go(func() error {
			labels := map[string]string{"env": "prod", "region": fmt.Sprint("region-", i%10), "wave": fmt.Sprint(size)}
			token, err := join.Invite(joining, f.objects, workspace, clusterName(i), labels, time.Hour)
			if err != nil {
				return err
			}
			a.config.JoinToken = token.Encode()
			return a.start(ctx)
		})
	}
	return group.Wait()
}

// target puts the clusters that have joined last into the group that gets the bundles.
func (f *fleet) target(ctx context.Context) error {
	group := defaultGroup()
	f.waves = append(f.waves, strconv.Itoa(len(f.agents)))
	group.Spec.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "wave", Operator: metav1.LabelSelectorOpIn, Values: f.waves}}}
	return f.objects.Patch(ctx, group, client.MergeFrom(defaultGroup()))
}

// deploy has the hub give the clusters that have joined last every bundle.
func (f *fleet) deploy(ctx context.Context) error {
	log.Print("deploying")
	if err := f.target(ctx); err != nil {
		return err
	}
	return f.settle(ctx)
}

// awaitAgents waits until each agent has compared or written the status of every bundle.
func (f *fleet) awaitAgents(ctx context.Context) error {
	return f.await(ctx, "the agents", 100*time.Millisecond, func() (string, error) {
		for i, a := range f.agents {
			if a.reported.Load() != int64(f.bundles) {
				return clusterName(i) + " has not compared its statuses", nil
			}
		}
		return "", nil
	})
}

func defaultGroup() *api.ClusterGroup {
	return &api.ClusterGroup{ObjectMeta: metav1.ObjectMeta{Namespace: workspace, Name: "default"}}
}

func clusterName(i int) string { return fmt.Sprintf("edge-%04d", i) }

// converged reports whether a GitRepo's status says that every cluster has the newest commit.
func (f *fleet) converged(repo *api.GitRepo) bool {
	s, all := repo.Status, len(f.agents)*f.bundles
	return s.Commit == f.repo.head && s.Summary.Ready == all && s.Summary.DesiredReady == all
}

// settle waits until every sum is right, and the hub has stopped writing.
func (f *fleet) settle(ctx context.Context) error {
	repo, group := &api.GitRepo{}, &api.ClusterGroup{}
	err := f.await(ctx, "the fleet to converge", time.Second, func() (string, error) {
		err := errors.Join(
			f.objects.Get(ctx, client.ObjectKey{Namespace: workspace, Name: repoName}, repo),
			f.objects.Get(ctx, client.ObjectKey{Namespace: workspace, Name: "default"}, group))
		if all := len(f.agents) * f.bundles; !f.converged(repo) || group.Status.Summary.Ready != all {
			return fmt.Sprintf("the GitRepo counts %d and the ClusterGroup %d of %d as Ready", repo.Status.Summary.Ready, group.Status.Summary.Ready, all), err
		}
		return "", err
	})
	if err != nil {
		return err
	}
	since, err := f.mark()
	if err != nil {
		return err
	}
	quiet := time.Now()
	return f.await(ctx, "the writes to end", 500*time.Millisecond, func() (string, error) {
		w, err := f.writesSince(since)
		if since = w.end; w.total() > 0 {
			quiet = time.Now()
		}
		if time.Since(quiet) < 2*time.Second {
			return "they go on", err
		}
		return "", err
	})
}
