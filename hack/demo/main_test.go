package main

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// slowerExample copies the example with a longer soak, so that a busy machine too sees the canary alone.
func slowerExample(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "shop")
	options := filepath.Join(dir, "web", "fleet.yaml")
	copyErr := os.CopyFS(dir, os.DirFS("../../examples/shop"))
	text, readErr := os.ReadFile(options)
	slower := regexp.MustCompile(`minReadySeconds: \d+`).ReplaceAll(text, []byte("minReadySeconds: 8"))
	if err := errors.Join(copyErr, readErr, os.WriteFile(options, slower, 0o600)); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestTourShowsWhatItPromisesAndCleansUp(t *testing.T) {
	args := []string{"--exit-after-tour", "--binary", harness.Binary(t), "--example", slowerExample(t)}
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var out strings.Builder
	if err := run(t.Context(), args, &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}

	quiet, rest, _ := strings.Cut(out.String(), "\n4. ")
	drifted, rest, _ := strings.Cut(rest, "\n5. ")
	landed, crashed, _ := strings.Cut(rest, "\n6. ")
	for _, scene := range []struct {
		text        string
		says, hides []string
	}{
		{quiet, []string{"shop-settings", "shop-web", "Ready", "configmap/settings patched"}, []string{"Modified"}},
		{drifted, []string{"Modified", "nginx:1.28-alpine", "kubectl-set", "shop-web on east"}, []string{"banner"}},
		{landed, []string{"1/3", "nginx:1.29-alpine", `{"banner":"Back at noon","currency":"CHF"}`}, []string{"Modified"}},
		{crashed, []string{"container web of pod web-", "(CrashLoopBackOff): exit code 1", "/open?code="}, nil},
	} {
		for _, words := range scene.says {
			if !strings.Contains(scene.text, words) {
				t.Errorf("%q is missing from:\n%s", words, scene.text)
			}
		}
		for _, words := range scene.hides {
			if strings.Contains(scene.text, words) {
				t.Errorf("%q should not be in:\n%s", words, scene.text)
			}
		}
	}
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v (error %v)", left, err)
	}
}
