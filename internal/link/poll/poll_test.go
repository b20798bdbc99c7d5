package poll_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/link/poll"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

type files = map[string]string

const interval = time.Hour

// routine is the time to pass for a poll that is merely due.
var routine time.Time

func configMap(value string) string {
	return "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {v: '" + value + "'}}\n"
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// site is a git server with the bundles a and b, and a pool.
type site struct {
	*testing.T
	git    *gittest.Repo
	server *gittest.HTTPServer
	first  string
	config poll.Config
	pool   *poll.Pool
}

func newSite(t *testing.T, options gittest.HTTPOptions) *site {
	t.Parallel()
	s := &site{T: t, git: gittest.NewRepo(t), server: gittest.NewHTTPServer(t, options)}
	s.first = s.git.Commit("first", files{"a/fleet.yaml": "{}", "a/cm.yaml": configMap("1"), "b/fleet.yaml": "{}", "b/cm.yaml": configMap("1")})
	s.config = poll.Config{Dir: t.TempDir(), Interval: interval, Timeout: time.Minute}
	s.restart()
	return s
}

func (s *site) restart() { s.pool = poll.NewPool(s.config) }

func (s *site) settings(name string) poll.Settings {
	return poll.Settings{Name: name, Spec: api.GitRepoSpec{Repo: s.server.URL(s.git), Targets: []api.Target{{ClusterSelector: &metav1.LabelSelector{}}}}}
}

// as returns settings for a server with the token "secret", which accepts it from any user.
func (s *site) as(name, user string) poll.Settings {
	settings := s.settings(name)
	settings.Credentials = gitsource.Credentials{Username: user, Token: "secret"}
	return settings
}

func (s *site) try(settings poll.Settings, since time.Time) poll.Result {
	return s.pool.Repo("team", settings.Name).Head(s.Context(), settings, since)
}

func (s *site) head(settings poll.Settings, since time.Time) poll.Result {
	s.Helper()
	result := s.try(settings, since)
	equal(s.T, "error", result.Err, nil)
	return result
}

func (s *site) cost(listings, fetches int) {
	s.Helper()
	counts := s.server.Counts()
	s.server.Reset()
	equal(s.T, "listings and downloads", [2]int{counts.Listings, counts.Fetches}, [2]int{listings, fetches})
}

func (s *site) folders(want int) {
	s.Helper()
	found, err := os.ReadDir(s.config.Dir)
	equal(s.T, "error", err, nil)
	equal(s.T, "cache folders", len(found), want)
}

func (s *site) close(name string) {
	s.Helper()
	equal(s.T, "closing", s.pool.Repo("team", name).Close(), nil)
}

func TestGitReposOfOneRemoteShareItsRequests(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{})
	s.git.Git("branch", "stable")
	all := func(want string) {
		var polls sync.WaitGroup
		for i := range 20 {
			polls.Go(func() {
				settings, want := s.settings(fmt.Sprint("app-", i)), want
				if i == 0 {
					settings.Spec.Branch, want = "stable", s.first
				}
				if got := s.try(settings, routine); got.Err != nil || got.Commit != want {
					t.Errorf("GitRepo %d is at %s with the error %v, want %s", i, got.Commit, got.Err, want)
				}
			})
		}
		polls.Wait()
	}
	all(s.first)
	equal(t, "downloads", s.server.Counts().Fetches, 1)
	s.folders(1)

	s.head(s.settings("app-1"), time.Now()) // Whichever listing each has seen, this one is newer.
	all(s.first)
	s.head(s.settings("app-2"), time.Now())
	second := s.git.Commit("second", files{"a/cm.yaml": configMap("2")})
	s.server.Reset()
	s.head(s.settings("app-1"), time.Now())
	s.cost(2, 1)
	equal(t, "commit", s.head(s.settings("app-3"), routine).Commit, second)
	s.cost(0, 0)
	equal(t, "commit", s.head(s.settings("app-3"), routine).Commit, second)
	s.cost(1, 0)

	for i := range 20 {
		s.folders(1)
		s.close(fmt.Sprint("app-", i))
	}
	s.folders(0)
}

func TestListingIsAsFreshAsDemanded(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{})
	one, other := s.settings("one"), s.settings("other")
	s.head(one, routine)
	push := func() string {
		s.head(other, time.Now())
		return s.git.Commit("more", files{"a/cm.yaml": configMap(time.Now().String())})
	}

	pushed := push()
	if got := s.head(one, routine); got.Commit == pushed {
		t.Fatal("a routine poll did not use the other GitRepo's listing")
	}
	pushed = push()
	since := time.Now()
	got := s.head(one, since)
	equal(t, "on demand", got.Commit, pushed)
	equal(t, "listed too early", got.Listed.Before(since), false)

	pushed = push()
	one.Spec.ForceSyncGeneration++
	equal(t, "after a sync", s.head(one, routine).Commit, pushed)
	pushed = push()
	equal(t, "for a new GitRepo", s.head(s.settings("new"), routine).Commit, pushed)
}

func TestOtherAccessSharesNothing(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{Token: "secret"})
	s.head(s.as("one", "ann"), routine)
	s.cost(2, 1)
	insecure := s.as("insecure", "ann")
	insecure.Spec.InsecureSkipTLSVerify = true
	for _, other := range []poll.Settings{s.as("other", "bob"), insecure} {
		s.head(other, routine)
		s.cost(2, 1)
	}
	equal(t, "error", s.pool.Repo("other team", "one").Head(t.Context(), s.as("one", "ann"), routine).Err, nil)
	s.cost(2, 1)
	s.folders(4)
}

// A full hash needs no listing, so only the cache stands between a GitRepo and the commit.
func TestCacheIsNotServedToRefusedCredentials(t *testing.T) {
	for name, before := range map[string]func(*site){
		"beside one with access": func(*site) {},
		"after one lost access":  func(s *site) { s.try(s.settings("one"), routine) },
		"after one lost access in a restart": func(s *site) {
			s.restart()
			s.try(s.settings("one"), routine)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, gittest.HTTPOptions{Token: "secret"})
			s.head(s.as("one", "ann"), routine)
			before(s)
			stranger := s.settings("stranger")
			stranger.Spec.Revision = s.first
			for range 2 {
				if err := s.try(stranger, routine).Err; !errors.Is(err, gitsource.ErrCredentials) {
					t.Fatalf("got %v, want the credentials refused", err)
				}
				s.restart()
			}
		})
	}
}

func TestNewCredentialsCostNoDownloadAndLeaveNoFolder(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{Token: "secret"})
	names := []string{"one", "other"}
	for i, restart := range []bool{false, false, true, true, false} {
		if restart {
			s.restart()
		}
		for _, name := range names {
			settings := s.as(name, fmt.Sprint("user-", i))
			settings.Labels = files{"round": fmt.Sprint(i)} // So that the commit is read again.
			s.head(settings, routine)
		}
		s.folders(1)
		equal(t, "downloads", s.server.Counts().Fetches, 1)
		names[0], names[1] = names[1], names[0]
	}
	s.restart()
	s.close("one")
	s.close("other")
	s.folders(0)
}

func TestCachedCommitNeedsNoServerAfterARestart(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{})
	s.head(s.settings("one"), routine)
	s.head(s.settings("other"), routine)
	s.restart()
	s.server.Reset()
	for _, name := range []string{"other", "one"} {
		_, err := s.pool.Repo("team", name).At(t.Context(), s.settings(name), s.first)
		equal(t, "error", err, nil)
	}
	s.cost(0, 0)
}

func TestSilentRemoteHoldsUpNoOther(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{})
	silent, stuck := gittest.NewHTTPServer(t, gittest.HTTPOptions{}), s.settings("stuck")
	stuck.Spec.Repo = silent.URL(s.git)
	hanging := silent.HangAfter(0)
	ctx, giveUp := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- s.pool.Repo("team", "stuck").Head(ctx, stuck, routine).Err }()
	<-hanging
	s.head(s.settings("other"), routine)

	// That one caller gave up is not the answer for the next.
	silent.Reset()
	waiting := stuck
	waiting.Name = "waiting"
	go func() { ended <- s.try(waiting, routine).Err }()
	giveUp()
	if first, second := <-ended, <-ended; (first == nil) == (second == nil) || !errors.Is(errors.Join(first, second), context.Canceled) {
		t.Errorf("got %v and %v, want one poll canceled and the other sound", first, second)
	}
}

func TestOnlyAnUnreachableRemoteBacksOff(t *testing.T) {
	for name, c := range map[string]struct {
		spoil    func(*site, *api.GitRepoSpec)
		says     string
		backsOff bool
	}{
		"no bundle":  {func(_ *site, spec *api.GitRepoSpec) { spec.Paths = []string{"c"} }, "no resource found at the following paths to deploy: [c]", false},
		"a bad path": {func(_ *site, spec *api.GitRepoSpec) { spec.Paths = []string{"["} }, "syntax error", false},
		"no branch":  {func(_ *site, spec *api.GitRepoSpec) { spec.Branch = "next" }, `no branch "next"`, false},
		"no commit":  {func(s *site, spec *api.GitRepoSpec) { spec.Repo = s.server.URL(gittest.NewRepo(s)) }, "is empty", false},
		"a failing server": {func(s *site, _ *api.GitRepoSpec) {
			s.server.AnswerWith(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
		}, "502", true},
		"a silent server": {func(s *site, _ *api.GitRepoSpec) {
			s.config.Timeout = 20 * time.Millisecond
			s.restart()
			s.server.HangAfter(0)
		}, "git took longer than 20ms", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, gittest.HTTPOptions{})
			settings := s.settings("one")
			settings.Spec.PollingInterval = &metav1.Duration{Duration: time.Minute}
			c.spoil(s, &settings.Spec)
			s.try(settings, routine)
			got := s.try(settings, routine)
			if !strings.Contains(fmt.Sprint(got.Err), c.says) || (got.Next > 2*time.Minute) != c.backsOff {
				t.Errorf("got %v, and the next poll in %s", got.Err, got.Next)
			}
		})
	}
}

func TestSnapshotsOfSeveralCommitsStayTrue(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{})
	// Only the cluster "late" reads the file that the commit changes for b, and it is asked about afterwards.
	s.git.Commit("chart", files{
		"b/fleet.yaml": "targetCustomizations: [{clusterName: late, kustomize: {dir: ../.lib}}]",
		".lib/cm.yaml": configMap("1"), ".lib/kustomization.yaml": "resources: [cm.yaml]",
	})
	settings, early, late := s.settings("shop"), api.ClusterDescription{Name: "early"}, api.ClusterDescription{Name: "late"}
	old := s.head(settings, routine).Snapshot
	a, b := old.Offer(t.Context(), "shop-a", early), old.Offer(t.Context(), "shop-b", early)
	s.git.Commit("second", files{"a/cm.yaml": configMap("2"), ".lib/cm.yaml": configMap("2")})
	head := s.head(settings, routine).Snapshot

	equal(t, "a is unchanged", head.Bundles["shop-a"].Unchanged(old.Bundles["shop-a"]), false)
	equal(t, "b is unchanged", head.Bundles["shop-b"].Unchanged(old.Bundles["shop-b"]), true)
	equal(t, "a offers the same", head.Offer(t.Context(), "shop-a", early) == a, false)
	equal(t, "b offers the same", head.Offer(t.Context(), "shop-b", early), b)
	equal(t, "b offers late the same", head.Offer(t.Context(), "shop-b", late) == old.Offer(t.Context(), "shop-b", late), false)
	equal(t, "b is still unchanged", head.Bundles["shop-b"].Unchanged(old.Bundles["shop-b"]), false)
	for snapshot, want := range map[*poll.Snapshot]string{old: "map[v:1]", head: "map[v:2]"} {
		d, err := snapshot.Deployment("shop-b", bundle.Cluster{Name: "late"}, false, 0)
		equal(t, "error", err, nil)
		rendered, err := d.Render(t.Context(), bundle.Env{})
		equal(t, "error", err, nil)
		equal(t, "data", fmt.Sprint(rendered.Objects[0].Object["data"]), want)
	}

	settings.Spec.Targets = []api.Target{{ClusterName: "late"}}
	equal(t, "offer under other targets", s.head(settings, routine).Snapshot.Offer(t.Context(), "shop-b", early).Content, "")
}

func TestPauseAndSyncCostNoScan(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{})
	settings := s.settings("shop")
	first := s.head(settings, routine).Snapshot
	settings.Spec.Paused, settings.Spec.ForceSyncGeneration = true, 3
	equal(t, "snapshot", s.head(settings, routine).Snapshot, first)
	d, err := first.Deployment("shop-a", bundle.Cluster{}, true, 3)
	equal(t, "error", err, nil)
	equal(t, "options", fmt.Sprint(d.Options.Paused, d.Options.ForceSyncGeneration), "true 3")
}

func TestOldSnapshotsAreFreed(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{})
	first := weak.Make(s.head(s.settings("shop"), routine).Snapshot.Bundles["shop-b"])
	s.git.Commit("second", files{"a/cm.yaml": configMap("2")})
	second := weak.Make(s.head(s.settings("shop"), routine).Snapshot)
	runtime.GC()
	equal(t, "the first is freed", first.Value() == nil, true)
	equal(t, "the head is freed", second.Value() == nil, false)
	s.close("shop")
	runtime.GC()
	equal(t, "the head is freed", second.Value() == nil, true)
	runtime.KeepAlive(s)
}

func TestDamageSpoilsTheSnapshotsOfEveryUser(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{})
	one, other := s.head(s.settings("one"), routine).Snapshot, s.head(s.settings("other"), routine).Snapshot
	cached, _ := filepath.Glob(filepath.Join(s.config.Dir, "*", "*.snapshot"))
	equal(t, "error", os.Truncate(cached[0], 0), nil)
	s.server.CutAfter(0)
	d, err := one.Deployment("one-a", bundle.Cluster{}, false, 0)
	if err == nil {
		_, err = d.Render(t.Context(), bundle.Env{})
	}
	equal(t, "the render failed", err != nil, true)
	equal(t, "spoiled", [2]bool{one.Spoiled(), other.Spoiled()}, [2]bool{true, true})

	s.server.Reset()
	again := s.head(s.settings("one"), time.Now()).Snapshot
	equal(t, "scanned again", again != one && !again.Spoiled(), true)
	d, err = again.Deployment("one-a", bundle.Cluster{}, false, 0)
	equal(t, "error", err, nil)
	_, err = d.Render(t.Context(), bundle.Env{})
	equal(t, "error", err, nil)
}

func TestCloseEndsAReadThatHangs(t *testing.T) {
	s := newSite(t, gittest.HTTPOptions{})
	s.config.Timeout = time.Hour
	s.restart()
	hanging, ended := s.server.HangAfter(0), make(chan error)
	go func() {
		_, err := s.pool.Repo("team", "shop").At(t.Context(), s.settings("shop"), s.first)
		ended <- err
	}()
	<-hanging
	s.close("shop")
	equal(t, "canceled", errors.Is(<-ended, context.Canceled), true)
	s.folders(0)
}
