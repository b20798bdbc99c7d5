package gitsource

import (
	"bytes"
	"fmt"
	"maps"
	"syscall"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// wideRepo has folders of ten small files each.
type wideRepo struct {
	*gittest.Repo
	folders, changes int
}

// newWideRepo puts the folders on top of a history of other commits.
func newWideRepo(t testing.TB, folders, history int) *wideRepo {
	r := &wideRepo{Repo: gittest.NewRepo(t), folders: folders}
	r.History(history)
	content := files{}
	for i := range 10 * folders {
		content[fmt.Sprintf("bundle-%d/%d.yaml", i/10, i%10)] = noise(1, 300) + fmt.Sprint(i)
	}
	r.push(content)
	return r
}

// push commits without the working copy, which would cost more than the test.
func (r *wideRepo) push(content files) {
	script := bytes.NewBufferString("commit refs/heads/main\ncommitter Test <test@example.com> 1800000000 +0000\ndata 0\nfrom refs/heads/main^0\n")
	for name, text := range content {
		fmt.Fprintf(script, "M 644 inline %s\ndata %d\n%s\n", name, len(text), text)
	}
	r.GitInput(script, "fast-import", "--quiet")
}

// change commits one file in the next folder, and returns it.
func (r *wideRepo) change() files {
	r.changes++
	content := files{fmt.Sprintf("bundle-%d/0.yaml", r.changes%r.folders): noise(2, 300) + fmt.Sprint(r.changes)}
	r.push(content)
	return content
}

func TestWorkFollowsChange(t *testing.T) {
	everywhere(t, func(t *testing.T, h host) {
		repo, s := newWideRepo(t, 100, 1), newSource(t)
		r := h.remote(repo.Repo)
		want, err := readAll(mustPoll(t, s, r))
		must(t, err)
		whole := s.cache.list()[0].Size()
		for step := range 4 {
			maps.Copy(want, repo.change())
			commit := repo.Git("rev-parse", "HEAD")
			if step == 3 {
				repo.change() // the commit is no longer a tip
			}
			if h.traffic != nil {
				h.traffic.Reset()
			}
			// A new process builds on the folder as well.
			if step%2 == 1 {
				s = New(s.cache.dir, Limits{})
			}
			tree, err := s.Checkout(t.Context(), r, commit)
			must(t, err)
			wantFiles(t, tree, want)
			if size := s.cache.list()[0].Size(); size > whole/40 {
				t.Errorf("step %d wrote %d bytes, and the first checkout %d", step, size, whole)
			}
			if h.traffic != nil && h.traffic.Counts().BytesSent > 3000 {
				t.Errorf("step %d: %+v", step, h.traffic.Counts())
			}
		}
	})
}

func TestLayersGiveWayToANewGround(t *testing.T) {
	repo, s := newWideRepo(t, 3, 1), newSource(t)
	r := Remote{URL: repo.URL()}
	want, err := readAll(mustPoll(t, s, r))
	must(t, err)
	grounds := map[*snapshot]bool{}
	for range 30 {
		maps.Copy(want, repo.change())
		tree := mustPoll(t, s, r)
		wantFiles(t, tree, want)
		grounds[tree.root.snapshot.Load().whole()] = true
	}
	if n := len(grounds); n < 2 || n > 6 {
		t.Errorf("30 commits stood on %d whole snapshots", n)
	}
	commit := repo.Git("rev-parse", "HEAD")
	repo.Remove(".git")
	tree, err := New(s.cache.dir, Limits{}).Checkout(t.Context(), r, commit)
	must(t, err)
	wantFiles(t, tree, want)
}

// ownCPU leaves out the git programs that play the server.
func ownCPU(b *testing.B) time.Duration {
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkOneChange measures Resolve and Checkout of a commit that changes
// one file. Over HTTP the figures include starting the server's three git
// programs. A local repository gets the commit as loose objects, or as a pack.
func BenchmarkOneChange(b *testing.B) {
	for _, size := range []struct{ folders, history int }{{100, 1}, {1000, 1}, {100, 10_000}} {
		for _, via := range []string{"http", "file", "file-packed"} {
			b.Run(fmt.Sprintf("%s/folders=%d/history=%d", via, size.folders, size.history), func(b *testing.B) {
				repo, s := newWideRepo(b, size.folders, size.history), newSource(b)
				r := Remote{URL: repo.URL()}
				switch via {
				case "http":
					r.URL = gittest.NewHTTPServer(b, gittest.HTTPOptions{}).URL(repo.Repo)
				case "file-packed":
					repo.Git("config", "fastimport.unpackLimit", "0")
				}
				mustPoll(b, s, r)
				var cpu time.Duration
				b.ReportAllocs()
				for b.Loop() {
					b.StopTimer()
					repo.change()
					b.StartTimer()
					before := ownCPU(b)
					mustPoll(b, s, r)
					cpu += ownCPU(b) - before
				}
				b.ReportMetric(cpu.Seconds()*1000/float64(b.N), "cpu-ms/op")
			})
		}
	}
}

func BenchmarkThousandFolders(b *testing.B) {
	repo, s := newWideRepo(b, 1000, 1), newSource(b)
	local := Remote{URL: repo.URL()}
	remote := Remote{URL: gittest.NewHTTPServer(b, gittest.HTTPOptions{}).URL(repo.Repo)}
	tree := mustPoll(b, s, local)
	for _, c := range []struct {
		name string
		run  func() error
	}{
		{"first checkout, file", func() error { _, err := poll(b, newSource(b), local); return err }},
		{"first checkout, http", func() error { _, err := poll(b, newSource(b), remote); return err }},
		{"after a restart", func() error { _, err := poll(b, New(s.cache.dir, Limits{}), local); return err }},
		{"Digest", func() error { _, err := tree.Digest("bundle-500"); return err }},
		{"ReadDir", func() error { _, err := tree.ReadDir("bundle-500"); return err }},
		{"ReadDir of the top", func() error { _, err := tree.ReadDir("."); return err }},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				must(b, c.run())
			}
		})
	}
}
