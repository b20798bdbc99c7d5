package programs

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// folder makes a folder of scripts, each of which prints its text.
func folder(t *testing.T, scripts map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho '"+text+"'\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestUnsuitableProgramsArePassedOver(t *testing.T) {
	servers := folder(t, map[string]string{
		"etcd": "etcd Version: 3.4.16", "kube-apiserver": "Kubernetes v1.34.3", "kube-controller-manager": "Kubernetes v1.34.3",
	})
	wrapper := folder(t, map[string]string{"kubectl": "please sign in"})
	old := folder(t, map[string]string{"kubectl": "Client Version: v1.30.1", "helm": "v3.19.0+g3d8990f"})
	good := folder(t, map[string]string{"kubectl": "Client Version: v1.35.0", "helm": "v4.2.0+g3e5ed4b"})

	set, err := pickKubernetes(t.Context(), []string{wrapper, old, servers, good})
	if err != nil || set.Kubectl.Path != filepath.Join(good, "kubectl") {
		t.Errorf("kubectl is %q, error %v; want the one in %s", set.Kubectl.Path, err, good)
	}
	if _, err := pickKubernetes(t.Context(), []string{old, servers}); err == nil || !strings.Contains(err.Error(), "1.30.1") {
		t.Errorf("with only an old kubectl: %v", err)
	}
	if found, err := pickHelm(t.Context(), []string{old, good}); err != nil || found.Path != filepath.Join(good, "helm") {
		t.Errorf("helm is %q, error %v; want the one in %s", found.Path, err, good)
	}
}

func TestCacheIsFilledOnceAndNeverByHalves(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	interrupted := errors.New("interrupted")
	_, err := Cached(t.Context(), "tool", "v1", func(dir string) error { return errors.Join(os.Mkdir(dir, 0o700), interrupted) })
	if !errors.Is(err, interrupted) {
		t.Fatalf("got %v, want the failure of the fill", err)
	}
	var fills atomic.Int32
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			dir, err := Cached(t.Context(), "tool", "v1", func(dir string) error {
				fills.Add(1)
				return os.MkdirAll(filepath.Join(dir, "bin"), 0o700)
			})
			if _, missing := os.Stat(filepath.Join(dir, "bin")); err != nil || missing != nil {
				t.Errorf("error %v, content %v", err, missing)
			}
		})
	}
	callers.Wait()
	if fills.Load() != 1 {
		t.Errorf("filled %d times, want once", fills.Load())
	}
}
