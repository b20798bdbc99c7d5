package gitsource

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// noise returns bytes that do not compress.
func noise(seed byte, size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return string(content)
}

func wantTraffic(t *testing.T, traffic *gittest.Traffic, listings, fetches int) {
	t.Helper()
	if c := traffic.Counts(); c.Listings != listings || c.Fetches != fetches {
		t.Fatalf("traffic = %+v, want %d listings and %d fetches", c, listings, fetches)
	}
	traffic.Reset()
}

func TestUnchangedRemoteCostsOneListing(t *testing.T) {
	overNetwork(t, func(t *testing.T, h host) {
		repo, dir := gittest.NewRepo(t), t.TempDir()
		old := repo.Commit("Old", files{"f": "0"})
		tip := repo.Commit("Tip", files{"f": "1"})
		r := h.remote(repo)
		mustPoll(t, New(dir, Limits{}), r)
		wantTraffic(t, h.traffic, 2, 1)
		for _, step := range []struct {
			revision          string
			listings, fetches int
		}{{"", 1, 0}, {tip, 0, 0}, {old[:9], 1, 1}, {old[:9], 1, 0}} {
			r.Revision = step.revision
			mustPoll(t, New(dir, Limits{}), r) // as after a restart
			wantTraffic(t, h.traffic, step.listings, step.fetches)
		}
	})
}

func TestMissingCommitIsSearchedForOnlyWhenRefsMove(t *testing.T) {
	overNetwork(t, func(t *testing.T, h host) {
		repo := gittest.NewRepo(t)
		repo.Commit("First", files{"f": "0"})
		for _, digits := range []int{40, 10} {
			s, r := newSource(t), h.remote(repo)
			unpushed := repo.Git("commit-tree", "-p", "HEAD", "-m", "Later", "HEAD^{tree}")
			r.Revision = unpushed[:digits]
			for range 2 {
				h.traffic.Reset()
				_, err := poll(t, s, r)
				wantError(t, err, ErrRefNotFound, "push it")
			}
			wantTraffic(t, h.traffic, 1, 0)
			repo.Git("reset", "--quiet", unpushed)
			repo.Commit("Last", nil)
			wantFiles(t, mustPoll(t, s, r), files{"f": "0"})
		}
	})
}

func TestLongHistoryIsCheapAndStillReachable(t *testing.T) {
	repo := gittest.NewRepo(t)
	repo.History(10_000)
	overNetwork(t, func(t *testing.T, h host) {
		for _, c := range []struct {
			anyCommit      bool
			back, maxBytes int
		}{{false, 0, 2000}, {false, 10, 30_000}, {false, 9000, 5 << 20}, {true, 9000, 2000}} {
			repo.Git("config", "uploadpack.allowReachableSHA1InWant", strconv.FormatBool(c.anyCommit))
			h.traffic.Reset()
			tree, err := newSource(t).Checkout(t.Context(), h.remote(repo), repo.Git("rev-parse", fmt.Sprint("HEAD~", c.back)))
			must(t, err)
			wantFiles(t, tree, files{"counter": fmt.Sprintln(10_000 - c.back)})
			if sent := h.traffic.Counts().BytesSent; sent > c.maxBytes {
				t.Errorf("%+v: the server sent %d bytes", c, sent)
			}
		}
	})
}

func TestLaterCommitsDownloadOnlyTheChange(t *testing.T) {
	overNetwork(t, func(t *testing.T, h host) {
		repo, s := gittest.NewRepo(t), newSource(t)
		want := files{"same": noise(1, 100_000), "grows": noise(2, 100_000)}
		repo.Commit("First", want)
		mustPoll(t, s, h.remote(repo))
		for i := range 4 {
			for range i + 1 {
				want["grows"] += "more"
				repo.Commit("More", want)
			}
			h.traffic.Reset()
			wantFiles(t, mustPoll(t, s, h.remote(repo)), want)
			if sent := h.traffic.Counts().BytesSent; sent > 5000 {
				t.Errorf("the server sent %d bytes for a small change", sent)
			}
			wantTraffic(t, h.traffic, 2, 1)
		}
	})
}

// The oracle is git itself: whatever happened to the repository, each tree
// holds the files that were committed.
func TestRandomHistoriesWithForcePushesAndGC(t *testing.T) {
	everywhere(t, func(t *testing.T, h host) {
		random := rand.New(rand.NewPCG(1, 2))
		repo, s := gittest.NewRepo(t), newSource(t)
		seen := map[*Tree]files{}
		for step := range 20 {
			want := files{}
			for i := range 6 {
				if random.IntN(4) > 0 {
					want[fmt.Sprintf("d/%d/%d", i%2, i)] = noise(byte(i), 2000) + strconv.Itoa(random.IntN(3))
				}
			}
			repo.Remove("d")
			repo.Commit(fmt.Sprint("Step ", step), want)
			if random.IntN(3) == 0 {
				repo.Git("reset", "--quiet", repo.Git("commit-tree", "-m", fmt.Sprint("Rewritten ", step), "HEAD^{tree}"))
			}
			if random.IntN(3) == 0 {
				repo.Git("reflog", "expire", "--expire=now", "--all")
				repo.Git("gc", "--quiet", "--prune=now")
			}
			seen[mustPoll(t, s, h.remote(repo))] = want
		}
		repo.Remove(".git")
		for tree, want := range seen {
			wantFiles(t, tree, want)
		}
	})
}

func TestCancellationInterruptsAHangingServer(t *testing.T) {
	repo := gittest.NewRepo(t)
	repo.Commit("Large", files{"f": noise(1, 300_000)})
	overNetwork(t, func(t *testing.T, h host) {
		s, r := newSource(t), h.remote(repo)
		commit, err := s.Resolve(t.Context(), r)
		must(t, err)
		for _, after := range []int{0, 50, 150_000} {
			ctx, cancel := context.WithCancel(t.Context())
			hanging := h.traffic.HangAfter(after)
			go func() {
				<-hanging
				cancel()
			}()
			_, err := s.Checkout(ctx, r, commit)
			wantError(t, err, context.Canceled, repo.Dir)
		}
		for _, after := range []int{0, 50, 150_000} {
			h.traffic.CutAfter(after)
			_, err := s.Checkout(t.Context(), r, commit)
			wantError(t, err, nil, repo.Dir)
		}
		if left := s.cache.list(); len(left) > 0 {
			t.Errorf("failed downloads left %s", left[0].Name())
		}
		h.traffic.Reset()
		wantFiles(t, mustPoll(t, s, r), files{"f": noise(1, 300_000)})
	})
}

func TestDeadlineInterruptsASilentHandshake(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0") // never accepts
	must(t, err)
	defer func() { _ = listener.Close() }()
	server := gittest.NewSSHServer(t)
	for _, scheme := range []string{"http", "https", "ssh"} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := newSource(t).Resolve(ctx, Remote{
			URL:         scheme + "://" + listener.Addr().String() + "/repo",
			Credentials: Credentials{SSHKey: server.ClientKey, KnownHosts: server.KnownHosts},
		})
		cancel()
		wantError(t, err, context.DeadlineExceeded, "git timeout")
	}
}

// lateTimer is a context whose deadline has passed, and whose timer has yet to fire.
type lateTimer struct{ context.Context }

func (lateTimer) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func TestDialThatMeetsTheDeadlineFirstNamesTheTimeout(t *testing.T) {
	server := gittest.NewSSHServer(t)
	_, err := newSource(t).Resolve(lateTimer{t.Context()}, Remote{
		URL:         server.URL(smallRepo(t)),
		Credentials: Credentials{SSHKey: server.ClientKey, KnownHosts: server.KnownHosts},
	})
	wantError(t, err, context.DeadlineExceeded, "git timeout")
}

func TestLimits(t *testing.T) {
	everywhere(t, func(t *testing.T, h host) {
		repo := gittest.NewRepo(t)
		repo.Commit("Large", files{"large": noise(1, 2<<20), "small": "ok"})
		_, err := poll(t, New(t.TempDir(), Limits{RepoBytes: 1 << 20}), h.remote(repo))
		wantError(t, err, ErrLimit, "larger than 1Mi")

		dir := t.TempDir()
		tree := mustPoll(t, New(dir, Limits{FileBytes: 1000}), h.remote(repo))
		_, err = tree.ReadFile("large")
		wantError(t, err, ErrLimit, "large: limit exceeded: the file has 2Mi")
		_, err = tree.ReadFile("small")
		must(t, err)
		_, err = poll(t, New(dir, Limits{RepoBytes: 1 << 20}), h.remote(repo))
		wantError(t, err, ErrLimit, "larger than 1Mi")

		// Twelve small objects that spell out a billion files.
		kind, id := "100644 blob", repo.GitInput(strings.NewReader(""), "hash-object", "-w", "--stdin")
		for range 9 {
			var entries strings.Builder
			for i := range 10 {
				fmt.Fprintf(&entries, "%s %s\t%d\n", kind, id, i)
			}
			kind, id = "040000 tree", repo.GitInput(strings.NewReader(entries.String()), "mktree")
		}
		repo.Git("update-ref", "HEAD", repo.Git("commit-tree", "-m", "Repeats", id))
		_, err = poll(t, newSource(t), h.remote(repo))
		wantError(t, err, ErrLimit, "files and folders")
	})
}

func TestHugeObjectIsRefusedBeforeItIsUnpacked(t *testing.T) {
	repo := smallRepo(t)
	must(t, os.Truncate(filepath.Join(repo.Dir, "f"), 129<<20))
	repo.Commit("Zeroes", nil)
	repo.Git("gc", "--quiet")
	everywhere(t, func(t *testing.T, h host) {
		_, err := poll(t, newSource(t), h.remote(repo))
		wantError(t, err, ErrLimit, "an object of 129Mi")
	})
}
