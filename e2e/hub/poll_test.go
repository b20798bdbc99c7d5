package hub

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// TestPolling needs a hub, and no cluster under it.
func TestPolling(t *testing.T) {
	log.SetLogger(logr.Discard())
	center := harness.StartCluster(t, controlplane.Options{})
	f := &fleet{owner: t, hub: center.StartHub(t, "--git-timeout=1h"), objects: clientOf(t, center)}
	center.MustKubectl(t, "create", "namespace", workspace)
	t.Run("one-url-costs-one-download", f.oneDownload)
	t.Run("content-error-does-not-back-off", f.contentError)
	t.Run("old-commit-holds-no-worker", f.oldCommit)
	t.Run("silent-remotes-hold-no-worker", f.silentRemotes)
}

func (f *fleet) addRepos(t *testing.T, count int, manifest func(i int) string) {
	t.Helper()
	manifests := make([]string, count)
	for i := range manifests {
		manifests[i] = manifest(i)
	}
	f.hub.Cluster.Apply(t, "---\n"+strings.Join(manifests, "\n---\n"), "-n", workspace)
}

func (f *fleet) awaitCommit(t *testing.T, repo, commit string) {
	t.Helper()
	await(t, f.objects, workspace, repo, func(r *api.GitRepo) bool { return r.Status.Commit == commit && r.Status.Error == "" })
}

func (f *fleet) oneDownload(t *testing.T) {
	const count = 5
	repo, server := gittest.NewRepo(t), gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	name := func(i int) string { return fmt.Sprint("same-", i) }
	for downloads := 1; downloads <= 2; downloads++ {
		commit := repo.Commit("More", folders(fmt.Sprint("app-", downloads)))
		f.addRepos(t, count, func(i int) string { return gitRepo(name(i), server.URL(repo)) })
		for i := range count {
			f.awaitCommit(t, name(i), commit)
		}
		equal(t, "downloads", server.Counts().Fetches, downloads)
	}
	cached, _ := filepath.Glob(filepath.Join(f.hub.CacheDir, "hub", "*", "*"))
	equal(t, "cache folders", len(cached), 1)
	f.kubectl(t, "delete", "gitrepos", "--all")
	harness.Eventually(t, func() error {
		if _, err := os.Stat(cached[0]); !os.IsNotExist(err) {
			return errors.Join(errors.New("the cache folder is not gone"), err)
		}
		return nil
	})
}

// A hub that backed off would need two minutes for 25 polls, which is longer than the tests wait.
func (f *fleet) contentError(t *testing.T) {
	first := gittest.NewRepo(t)
	named := map[string]string{"fleet.yaml": "name: taken\n"}
	commit := first.Commit("First", named)
	f.hub.Cluster.Apply(t, gitRepo("first", first.URL()), "-n", workspace)
	f.awaitCommit(t, "first", commit)

	servers := map[string]*gittest.HTTPServer{}
	for name, files := range map[string]map[string]string{"clash": named, "barren": {"README.md": "Soon."}, "empty": nil} {
		repo := gittest.NewRepo(t)
		if servers[name] = gittest.NewHTTPServer(t, gittest.HTTPOptions{}); files != nil {
			repo.Commit("First", files)
		}
		f.hub.Cluster.Apply(t, gitRepo(name, servers[name].URL(repo), "pollingInterval: 200ms"), "-n", workspace)
	}
	for name, says := range map[string]string{"clash": "has a bundle of that name too", "barren": "no resource found", "empty": "is empty"} {
		await(t, f.objects, workspace, name, func(r *api.GitRepo) bool { return strings.Contains(r.Status.Error, says) })
		harness.Eventually(t, func() error {
			if listings := servers[name].Counts().Listings; listings < 25 {
				return fmt.Errorf("GitRepo %s was listed only %d times", name, listings)
			}
			return nil
		})
	}
	f.kubectl(t, "delete", "gitrepos", "clash", "barren", "empty")
}

// More bundles than the hub has workers are rolled back to a commit that it has never fetched.
func (f *fleet) oldCommit(t *testing.T) {
	repo, server := gittest.NewRepo(t), gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	names := strings.Fields("a b c d e")
	old := repo.Commit("Old", folders(names...))
	head := repo.Commit("Head", map[string]string{"README.md": "New."})
	f.hub.Cluster.Apply(t, gitRepo("slow", server.URL(repo), "disablePolling: true"), "-n", workspace)
	f.awaitCommit(t, "slow", head)
	before := await(t, f.objects, workspace, "slow-a", func(b *api.Bundle) bool { return b.Status.Commit == head }).Status.Rollout

	asked, answer := make(chan struct{}, len(names)), make(chan struct{})
	server.AnswerWith(func(w http.ResponseWriter, _ *http.Request) {
		select {
		case asked <- struct{}{}:
		default:
		}
		select {
		case <-answer:
		case <-t.Context().Done():
		}
		w.WriteHeader(http.StatusBadGateway)
	})
	for _, name := range names {
		f.kubectl(t, "patch", "bundle", "slow-"+name, "--type=merge", "-p", fmt.Sprintf(`{"spec":{"rollback":{"from":%q,"to":%q}}}`, head, old))
	}
	<-asked
	other := gittest.NewRepo(t)
	commit := other.Commit("First", folders("a"))
	f.hub.Cluster.Apply(t, gitRepo("quick", other.URL()), "-n", workspace)
	await(t, f.objects, workspace, "quick-a", func(b *api.Bundle) bool { return b.Status.Commit == commit })
	meanwhile := get[api.Bundle](t, f.objects, workspace, "slow-a").Status.Rollout
	equal(t, "rollout during the fetch", fmt.Sprint(meanwhile), fmt.Sprint(before))

	close(answer)
	await(t, f.objects, workspace, "slow-a", func(b *api.Bundle) bool {
		return b.Status.Rollout.Phase == api.Held && strings.Contains(b.Status.Rollout.WaitingFor, "502")
	})
	server.AnswerWith(nil)
	for _, name := range names {
		await(t, f.objects, workspace, "slow-"+name, func(b *api.Bundle) bool { return b.Status.Rollout.Commit == old })
	}
}

func (f *fleet) silentRemotes(t *testing.T) {
	repo, server := gittest.NewRepo(t), gittest.NewHTTPServer(t, gittest.HTTPOptions{})
	commit := repo.Commit("First", folders("a"))
	server.AnswerWith(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	f.addRepos(t, 12, func(i int) string { return gitRepo(fmt.Sprint("silent-", i), fmt.Sprint(server.BaseURL, "/", i)) })
	f.hub.Cluster.Apply(t, gitRepo("sound", repo.URL()), "-n", workspace)
	f.awaitCommit(t, "sound", commit)

	// Nor do an edit and a deletion wait for the poll that hangs.
	f.hub.Cluster.Apply(t, gitRepo("silent-0", repo.URL()), "-n", workspace)
	f.awaitCommit(t, "silent-0", commit)
	f.kubectl(t, "delete", "gitrepo", "silent-1", "--timeout=60s")
}
