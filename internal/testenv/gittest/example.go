package gittest

import (
	"fmt"
	"os"
	"testing"
)

// ForExample returns the URL of a repository with one commit, for an example, which has no
// testing.T. It panics if it cannot make one.
func ForExample(files map[string]string) (url string, remove func()) {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		panic(err)
	}
	repo := NewRepoAt(panicking{}, dir)
	repo.Commit("first", files)
	return repo.URL(), func() { _ = os.RemoveAll(dir) }
}

// panicking has the methods of a test that a Repo calls.
type panicking struct{ testing.TB }

func (panicking) Helper()                           {}
func (panicking) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }
func (panicking) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
