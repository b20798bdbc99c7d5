package git

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// fault is something that goes wrong with git, while a new commit is waiting there.
type fault struct {
	name string
	// over lists the lanes that can have it, and sample is the one that plays it by default.
	over, sample string
	// begin also makes the commit. It returns what puts things right, or nil if the agent has to do that alone.
	begin func(*lane) (end func())
	// says is part of the repository's error meanwhile.
	says string
}

// midTransfer is past the list of refs, and before the end of a commit with ballast.
const midTransfer = 20_000

var faults = []fault{
	{"the server resets connections", "http hub", "http", answering(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }), "/repo: "},
	{"the server answers 503", "http hub", "", answering(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }), "HTTP 503"},
	{"a sign-in page is in the way", "http hub", "", answering(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }), "sign-in page"},
	{"the server answers nothing", "http ssh hub", "", transfer(func(l *lane) { l.traffic.CutAfter(0) }), "/repo: "},
	{"the list of refs is cut", "http ssh hub", "", transfer(func(l *lane) { l.traffic.CutAfter(70) }), "refs"},
	{"the list of refs hangs", "http ssh hub", "", transfer(func(l *lane) { l.traffic.HangAfter(70) }), "git timeout"},
	{"the download hangs", "http ssh hub", "ssh", transfer(func(l *lane) { l.traffic.HangAfter(midTransfer) }), "git timeout"},
	{"the download is cut", "http ssh hub", "http", transfer(func(l *lane) { l.traffic.CutAfter(midTransfer) }), "the download"},
	{"the download is garbled", "http ssh hub", "", transfer(func(l *lane) { l.traffic.GarbleAfter(midTransfer) }), "the download"},
	{"the credentials are refused", "http ssh", "http", func(l *lane) func() {
		right, err := os.ReadFile(l.credentials)
		l.Must(err)
		l.replace(l.credentials, l.wrongCredentials)
		l.AwaitError("shop") // A poll that is under way has the old ones.
		l.advance()
		return func() { l.replace(l.credentials, right) }
	}, "credentials refused"},
	{"the repository is gone", "http ssh file hub", "file", func(l *lane) func() {
		dir := l.Git.Dir
		l.Git.Dir += ".away"
		l.Must(os.Rename(dir, l.Git.Dir))
		l.advance()
		return func() {
			l.Must(os.Rename(l.Git.Dir, dir))
			l.Git.Dir = dir
		}
	}, "/repo: "},
	{"the branch is gone", "http ssh file hub", "http", func(l *lane) func() {
		l.Git.Git("branch", "--move", "main", "other")
		l.advance()
		return func() { l.Git.Git("branch", "--move", "other", "main") }
	}, `there is no branch "main"`},
	{"the repository has no refs", "http ssh file hub", "file", func(l *lane) func() {
		l.Git.Git("update-ref", "-d", "refs/heads/main")
		return l.advance
	}, "the repository is empty"},
	{"a commit removes every file", "http ssh file hub", "file", func(l *lane) func() {
		l.Git.Git("update-ref", "refs/heads/main", l.Git.Git("commit-tree", "-p", "HEAD", "-m", "Nothing", l.Git.GitInput(strings.NewReader(""), "mktree")))
		return l.advance
	}, "allowEmpty"},
	{"a force-push replaces the history", "http ssh file hub", "ssh", func(l *lane) func() {
		l.Git.Git("checkout", "--quiet", "--orphan", "rewritten")
		l.advance()
		l.Git.Git("update-ref", "refs/heads/main", l.Head)
		l.Git.Git("symbolic-ref", "HEAD", "refs/heads/main")
		l.Git.Git("branch", "--delete", "rewritten")
		l.Git.Git("reflog", "expire", "--expire=now", "--all")
		l.Git.Git("gc", "--quiet", "--prune=now")
		return nil
	}, ""},
	{"a force-push takes a commit back", "http ssh file hub", "", func(l *lane) func() {
		head, version := l.Head, l.version
		l.advance()
		l.AwaitReady()
		l.Git.Git("reset", "--quiet", "--hard", head)
		l.Head, l.version = head, version
		return nil
	}, ""},
	{"bytes in the cache are flipped", "http ssh file hub", "ssh", damage(flip("ConfigMap")), ""},
	{"the cache is truncated", "http ssh file hub", "file", damage(func(path string) error { return os.Truncate(path, 100) }), ""},
	{"the cache is deleted", "http ssh file hub", "http", func(l *lane) func() {
		for _, dir := range l.caches {
			l.Must(os.RemoveAll(dir))
		}
		l.advance()
		return nil
	}, ""},
	{"a damaged manifest cannot be fetched again", "http ssh hub", "", lateDamage("bystander"), "the download"},
	{"a damaged fleet.yaml cannot be fetched again", "http ssh hub", "ssh", lateDamage("defaultNamespace"), "the download"},
	{"the cache cannot be written", "http ssh file", "file", func(l *lane) func() {
		// The kernel refuses the write, as on a full disk. Unlike a small file system, this needs no privilege.
		var limit unix.Rlimit
		l.Must(unix.Prlimit(l.agent.PID(), unix.RLIMIT_FSIZE, nil, &limit))
		l.Must(unix.Prlimit(l.agent.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: ballastBytes * 3 / 4, Max: limit.Max}, nil))
		l.advance()
		return func() { l.Must(unix.Prlimit(l.agent.PID(), unix.RLIMIT_FSIZE, &limit, nil)) }
	}, "free some space"},
}

func answering(handler http.HandlerFunc) func(*lane) func() {
	return func(l *lane) func() {
		l.http.AnswerWith(handler)
		l.AwaitError("shop")
		l.advance()
		return func() { l.http.AnswerWith(nil) }
	}
}

func transfer(inject func(*lane)) func(*lane) func() {
	return func(l *lane) func() {
		inject(l)
		l.advance()
		return l.traffic.Reset
	}
}

func damage(file func(path string) error) func(*lane) func() {
	return func(l *lane) func() {
		l.damageCaches(file)
		l.advance()
		return nil
	}
}

// lateDamage lets a small commit through, but not the whole download that would repair the files beside it.
func lateDamage(word string) func(*lane) func() {
	return func(l *lane) func() {
		l.damageCaches(flip(word))
		l.traffic.CutAfter(midTransfer)
		l.advanceLightly()
		if l.Workspace == l.Home { // A hub may meet the damage first, and grant nothing.
			l.AwaitBundle("shop-moving", api.ErrApplied, "damaged git data")
		}
		return l.traffic.Reset
	}
}

// flip changes the files in place, where the running agent has them open. As a failing disk would,
// it keeps their times, by which the agent chooses the snapshot to build on.
func flip(word string) func(string) error {
	return func(path string) error {
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = file.Write(bytes.ReplaceAll(content, []byte(word), []byte(strings.ToUpper(word))))
		return errors.Join(err, file.Close(), os.Chtimes(path, time.Time{}, info.ModTime()))
	}
}

func (l *lane) damageCaches(damage func(path string) error) {
	damaged := 0
	for _, dir := range l.caches {
		l.Must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			damaged++
			return damage(path)
		}))
	}
	if damaged == 0 {
		l.Fatal("the cache has no file to damage")
	}
}
