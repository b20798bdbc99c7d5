package cli_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/cli"
	"github.com/plumbline-gitops/plumbline/internal/crds"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// desk is one namespace of a real API server, in which the test writes what a hub or an agent would.
type desk struct {
	*testing.T

	client                client.Client
	kubeconfig, namespace string
}

func TestOperating(t *testing.T) {
	d := desk{T: t}
	plane, err := controlplane.Start(t.Context(), controlplane.Options{})
	d.must(err)
	t.Cleanup(plane.Stop)
	config := plane.Config(controlplane.Person)
	config.QPS, d.kubeconfig = -1, plane.Kubeconfig(controlplane.Person)
	installer, err := kube.NewClient(config)
	d.must(err)
	scheme := runtime.NewScheme()
	d.must(api.AddToScheme(scheme))
	d.must(corev1.AddToScheme(scheme))
	d.client, err = client.New(config, client.Options{Scheme: scheme})
	d.must(err)

	// Each story has what it needs, and the first two have no Bundle kind.
	for _, story := range []struct {
		name      string
		resources []string
		tell      func(desk)
	}{
		{"empty", nil, func(d desk) { d.run(1, "pause shop", `no repository or bundle "shop" in namespace empty`) }},
		{"standalone", []string{"gitrepos", "bundledeployments"}, standaloneAgentIsOperatedByRepository},
		{"bad-input", []string{"bundles"}, badOperationsAreRefused},
		{"pause", nil, resumeSaysWhatStillPauses},
		{"sync", nil, syncRaisesTheGenerationAndFetches},
		{"rollback", nil, rollbackFindsTheWayBack},
		{"one-cluster", []string{"clusters"}, oneClusterIsOperated},
		{"status", nil, rolloutStatusTrustsOnlyAFreshSuccess},
		{"watch", nil, watchFollowsOneCommit},
	} {
		d.must(crds.Ensure(t.Context(), installer, story.resources...))
		d.must(d.client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: story.name}}))
		t.Run(story.name, func(t *testing.T) { story.tell(desk{t, d.client, d.kubeconfig, story.name}) })
	}
}

func (d desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d desk) args(command string) []string {
	return append(strings.Fields(command), "--kubeconfig", d.kubeconfig, "-n", d.namespace)
}

func (d desk) run(status int, command string, parts ...string) {
	d.Helper()
	var out bytes.Buffer
	if got := cli.Main(d.Context(), d.args(command), &out, &out); got != status {
		d.Fatalf("%s: exit status %d, want %d\n%s", command, got, status, &out)
	}
	mentions(d.T, out.String(), parts...)
}

// sha repeats one digit. A higher digit is a later commit.
func sha(digit int) string { return strings.Repeat(fmt.Sprint(digit), 40) }

func (d desk) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: d.namespace, Name: name, Labels: map[string]string{api.RepoLabel: "shop"}}
}

func (d desk) read(object client.Object) {
	d.Helper()
	d.must(d.client.Get(d.Context(), client.ObjectKeyFromObject(object), object))
}

func (d desk) repo(name string) *api.GitRepo {
	repo := &api.GitRepo{ObjectMeta: d.meta(name)}
	d.read(repo)
	return repo
}

func (d desk) bundle(name string) *api.Bundle {
	b := &api.Bundle{ObjectMeta: d.meta(name)}
	d.read(b)
	return b
}

func (d desk) addRepo(finalizer string, commit int) {
	repo := &api.GitRepo{ObjectMeta: d.meta("shop"), Spec: api.GitRepoSpec{Repo: "file:///shop"}}
	repo.Finalizers = []string{finalizer}
	d.must(d.client.Create(d.Context(), repo))
	d.setRepo(func(s *api.GitRepoStatus) { s.Commit = sha(commit) })
}

func (d desk) setRepo(edit func(*api.GitRepoStatus)) {
	repo := d.repo("shop")
	repo.Status.ObservedGeneration = repo.Generation
	edit(&repo.Status)
	d.must(d.client.Status().Update(d.Context(), repo))
}

// addBundle takes a history, newest first, in which a negative commit is not good.
func (d desk) addBundle(name string, history ...int) {
	d.must(d.client.Create(d.Context(), &api.Bundle{ObjectMeta: d.meta(name), Spec: api.BundleSpec{Repo: "shop"}}))
	d.setBundle(name, func(s *api.BundleStatus) {
		for _, signed := range history {
			n := max(signed, -signed)
			s.History = append(s.History, api.Revision{Commit: sha(n), Good: signed > 0, Seen: metav1.NewMicroTime(time.Unix(int64(n), 0))})
		}
		s.Commit = s.History[0].Commit
		s.Rollout = api.RolloutStatus{Phase: api.Complete, Commit: s.Commit, Clusters: 3, Updated: 3, Available: 3}
	})
}

func (d desk) setBundle(name string, edit func(*api.BundleStatus)) {
	b := d.bundle(name)
	b.Status.ObservedGeneration = b.Generation
	edit(&b.Status)
	d.must(d.client.Status().Update(d.Context(), b))
}

func standaloneAgentIsOperatedByRepository(d desk) {
	d.addRepo(api.AgentFinalizer, 1)
	d.setRepo(func(s *api.GitRepoStatus) { s.Summary.DesiredReady = 1 })
	d.run(1, "rollout status shop", "waiting for its bundles to report")
	web := &api.BundleDeployment{ObjectMeta: d.meta("shop-web"), Spec: api.BundleDeploymentSpec{Repo: "shop", Bundle: "shop-web", Cluster: "local"}}
	d.must(d.client.Create(d.Context(), web))
	for _, c := range []struct {
		state          api.State
		message, phase string
		status         int
		waits          api.WaitReason
	}{
		{api.Ready, "", "Complete", 0, ""},
		{api.Modified, "an edit", "Complete", 0, ""},
		{api.NotReady, "no pod", "Progressing", 1, ""},
		{api.ErrApplied, "db is not ready", "Progressing", 1, api.WaitDependency},
		{api.ErrApplied, "rejected", "Failed", 1, ""},
		{api.OutOfSync, "paused", "Held", 1, ""},
	} {
		web.Status = api.BundleDeploymentStatus{State: c.state, Message: c.message, Commit: sha(1)}
		if c.waits != "" {
			web.Status.Conditions = []metav1.Condition{{Type: api.ConditionWaiting, Status: metav1.ConditionTrue, Reason: string(c.waits), LastTransitionTime: metav1.Now()}}
		}
		d.must(d.client.Status().Update(d.Context(), web))
		d.run(c.status, "rollout status shop", "bundle/shop-web: "+c.phase, c.message)
	}
	d.run(0, "resume shop", "was not paused", "bundle/shop-web is still paused by its fleet.yaml")
	d.run(0, "pause shop", "repo/shop is paused")
	d.run(0, "sync shop", "note: repo/shop is paused")
	d.run(1, "pause shop-web", "only a hub", "name repo/shop instead")
	d.run(1, "rollout status bundle/shop-web", "only a hub")
	d.run(1, "rollback shop", "revert the commit", "spec.revision")

	flags := &api.GitRepo{ObjectMeta: d.meta("flags"), Spec: api.GitRepoSpec{Repo: "file:///flags"}}
	flags.Annotations = map[string]string{api.FromFlagsAnnotation: "true"}
	d.must(d.client.Create(d.Context(), flags))
	for _, verb := range []string{"pause", "resume", "sync"} {
		d.run(1, verb+" flags", "run the agent without --repo")
	}
	d.run(1, "rollback flags", "revert the commit", "!spec.revision")
	if d.repo("flags").ResourceVersion != flags.ResourceVersion {
		d.Error("a GitRepo from flags was changed")
	}
}

func badOperationsAreRefused(d desk) {
	d.addRepo(api.HubFinalizer, 1)
	d.run(1, "pause", "name one repository or bundle")
	d.run(1, "pause cluster/shop", "is not a name")
	d.run(1, "pause /shop", "is not a name")
	d.run(1, "pause repo/", "is not a name")
	d.run(1, "pause bundle/shop", `no bundle "shop"`)
	d.run(1, "rollback shop", "no commit to roll back")
	d.run(1, "rollback shop --to main", "is not a commit")
	d.run(1, "rollback shop --to=", "--to is empty")
	d.run(1, "rollback shop --undo --to 1111111", "give one of them")
	d.run(1, "rollout status shop --commit=", "--commit is empty")
	d.run(1, "rollout status shop --watch --commit 11", "is not a commit")
	d.run(1, "rollout status repo/other --watch", "no repository")
	d.run(1, "rollout status shop --timeout -1s", "negative")
	d.run(1, "rollout stats shop")
}

func resumeSaysWhatStillPauses(d desk) {
	d.addRepo(api.HubFinalizer, 1)
	d.addBundle("shop", 1)
	d.addBundle("web", 1)
	d.run(0, "pause shop", "repo/shop is paused")
	d.run(0, "pause repo/shop", "already paused")
	d.run(0, "pause web", "bundle/web is paused")
	if !d.repo("shop").Spec.Paused || d.bundle("shop").Spec.Paused || !d.bundle("web").Spec.Paused {
		d.Fatal("the wrong objects are paused")
	}
	d.run(0, "resume web", "bundle/web is resumed", "note: repo/shop is paused")
	d.run(0, "pause bundle/shop")
	d.run(0, "resume shop", "repo/shop is resumed", "note: bundle/shop is paused", "!bundle/web")
	d.setRepo(func(*api.GitRepoStatus) {})
	d.setBundle("web", func(s *api.BundleStatus) { s.Rollout.Paused, s.Rollout.WaitingFor = 1, "eu-1 to be resumed" })
	d.run(0, "resume web", "was not paused", "fleet.yaml")
}

func syncRaisesTheGenerationAndFetches(d desk) {
	d.addRepo(api.HubFinalizer, 1)
	d.addBundle("web", 1)
	d.run(0, "sync shop", "!note")
	first := d.repo("shop").Annotations[api.FetchAnnotation]
	d.run(0, "sync web")
	d.run(0, "sync web")
	repo, web := d.repo("shop"), d.bundle("web")
	if repo.Spec.ForceSyncGeneration != 1 || web.Spec.ForceSyncGeneration != 2 || first == "" || repo.Annotations[api.FetchAnnotation] == first {
		d.Errorf("repo = %+v, bundle = %+v", repo, web.Spec)
	}
}

func rollbackFindsTheWayBack(d desk) {
	d.addRepo(api.HubFinalizer, 6) // This commit changed no bundle.
	d.addBundle("db", 3, 1)
	d.addBundle("new", -5)
	d.addBundle("old", 1)
	d.addBundle("web", -5, -4, 2, 1)
	expect := func(want string) {
		d.Helper()
		var got []string
		for _, name := range []string{"db", "new", "old", "web"} {
			if r := d.bundle(name).Spec.Rollback; r != nil {
				got = append(got, fmt.Sprintf("%s:%c>%c", name, r.From[0], r.To[0]))
			}
		}
		if strings.Join(got, " ") != want {
			d.Fatalf("the rollbacks are %q, want %q", got, want)
		}
	}
	d.run(0, "rollback shop", "bundle/web goes back from 5555555555 to 2222222222", "note: bundle/new has no earlier revision")
	d.run(0, "rollback shop")
	expect("web:5>2")
	d.run(0, "rollback web --to 4444444")
	d.run(0, "pause db")
	d.run(0, "rollback db", "note: bundle/db is paused")
	expect("db:3>1 web:5>4")
	d.run(0, "rollback shop --undo", "bundle/db is undone", "bundle/web is undone")
	expect("")

	d.run(1, "rollback old", "no earlier revision")
	d.run(1, "rollback web --to 3333333", "not in its history, which has 5555555555, 4444444444")
	d.run(1, "rollback web --to "+sha(5), "has not changed since")
	expect("")
	d.run(0, "rollback shop --to 2222222", "bundle/new has no revision as old as")
	expect("db:3>1 web:5>2")

	d.setBundle("new", func(s *api.BundleStatus) { s.History[0].Failure = "late" })
	d.run(0, "rollback new --undo", "no manual rollback", "rolled back automatically")
}

func rolloutStatusTrustsOnlyAFreshSuccess(d desk) {
	d.addRepo(api.HubFinalizer, 2)
	d.run(0, "rollout status shop", "no bundles")
	d.addBundle("db", 1)
	d.setBundle("db", func(s *api.BundleStatus) { s.Rollout = api.RolloutStatus{Phase: api.Complete, Commit: sha(1)} })
	d.run(0, "rollout status shop", "warning: no cluster is targeted")
	d.run(1, "rollout status shop --require-clusters", "no cluster is targeted")
	d.addBundle("web", 2, 1)
	d.run(0, "rollout status shop --require-clusters", "bundle/db: Complete: no cluster is targeted")
	d.run(1, "rollout status db --require-clusters", "no cluster is targeted")
	d.setBundle("db", func(s *api.BundleStatus) { s.Rollout.Clusters, s.Rollout.Updated, s.Rollout.Available = 3, 3, 3 })
	d.run(0, "rollout status shop --commit 2222222", "bundle/db: Complete: 3/3 updated to 1111111111, 3 available", "bundle/web: Complete")
	d.run(1, "rollout status db --commit "+sha(3), "waiting for commit 3333333333", "add --watch")
	d.run(1, "rollout status shop --watch --timeout 1s --commit "+sha(3), "timed out after 1s")

	d.run(0, "sync shop")
	d.run(1, "rollout status web", "repo/shop: Progressing")
	d.setRepo(func(s *api.GitRepoStatus) { s.Error = "git is away" })
	d.run(1, "rollout status shop --watch", "repo/shop: Failed: git is away")
	d.run(1, "rollout status shop --commit "+sha(3), "Progressing", "git is away")
	d.setRepo(func(s *api.GitRepoStatus) { s.Error = "" })
	d.run(0, "sync web")
	d.run(1, "rollout status shop", "bundle/web: Progressing")
	d.setBundle("web", func(s *api.BundleStatus) { s.Rollout.Commit = sha(1) })
	d.run(1, "rollout status shop", "to start on commit 2222222222")

	d.setBundle("web", func(s *api.BundleStatus) { s.Rollout.Phase, s.History[0].Failure = api.Held, "too late" })
	d.run(1, "rollout status web", "Held: 3/3 updated to 1111111111", "2222222222 failed: too late")
	for _, phase := range []api.RolloutPhase{api.Stalled, api.RolledBack, api.Failed} {
		d.setBundle("web", func(s *api.BundleStatus) { s.Rollout.Phase, s.Rollout.WaitingFor = phase, "a\x1b[2J\nfix" })
		d.run(1, "rollout status shop --watch", "did not complete: "+string(phase), `a\x1b[2J fix`)
	}
	d.run(0, "rollout status db")
}

// watch starts a command. Next requires its next line, and end its exit status with no further line.
func (d desk) watch(command string) (next func(string), end func(int)) {
	ctx, cancel := context.WithCancel(d.Context())
	reader, writer := io.Pipe()
	d.Cleanup(func() { cancel(); _ = reader.Close() })
	status, lines := make(chan int, 1), bufio.NewScanner(reader)
	go func() {
		status <- cli.Main(ctx, d.args(command+" --watch --timeout 2m"), writer, writer)
		_ = writer.Close()
	}()
	next = func(want string) {
		d.Helper()
		if !lines.Scan() || !strings.Contains(lines.Text(), want) {
			d.Fatalf("the next line is %q, want %q", lines.Text(), want)
		}
	}
	return next, func(want int) {
		d.Helper()
		if lines.Scan() {
			d.Fatalf("a further line: %s", lines.Text())
		}
		if got := <-status; got != want {
			d.Fatalf("exit status %d, want %d", got, want)
		}
	}
}

func watchFollowsOneCommit(d desk) {
	d.addRepo(api.HubFinalizer, 1)
	d.addBundle("db", 1)
	d.addBundle("web", 1)
	push := func(commit int) {
		d.setBundle("web", func(s *api.BundleStatus) {
			s.Commit, s.Rollout = sha(commit), api.RolloutStatus{Phase: api.Held, Commit: sha(commit), Clusters: 3, WaitingFor: "a window"}
		})
		d.setRepo(func(s *api.GitRepoStatus) { s.Commit = sha(commit) })
	}
	next, end := d.watch("rollout status shop --commit " + sha(2))
	next("repo/shop: Progressing: waiting for commit 2222222222; it is at 1111111111")
	push(2)
	next("bundle/db: Complete")
	next("bundle/web: Held: 0/3 updated to 2222222222, 0 available; waiting for a window")
	d.setBundle("web", func(s *api.BundleStatus) { s.Rollout.Phase = api.Complete })
	next("bundle/web: Complete")
	end(0)

	push(3)
	next, end = d.watch("rollout status web --commit " + sha(3))
	next("bundle/web: Held")
	d.setRepo(func(s *api.GitRepoStatus) { s.Commit = sha(4) })
	next("it is at 4444444444")
	next("another commit has replaced 3333333333")
	end(1)
}
