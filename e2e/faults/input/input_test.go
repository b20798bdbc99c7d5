// Package input_test gives the real binary repositories that are too large, that never end, or that
// reach for the agent's own files.
package input_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

func TestBadInput(t *testing.T) {
	cluster := harness.StartCluster(t, controlplane.Options{})
	// One agent installs the definitions, so that the others need not race for them.
	repo := harness.NewRepo(t)
	repo.Commit(t, files{"a.yaml": configMap("first")})
	if r := cluster.Agent(t, "first", repo).Once(t); r.ExitCode != 0 {
		t.Fatal(r.Stderr)
	}
	for name, test := range map[string]func(*testing.T, *harness.Cluster){
		"sizes": sizes, "endless work": endlessWork, "markers": markers, "requests": requests,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, cluster)
		})
	}
}

type files = map[string]string

// attempt is a bundle, and what its status must say. If says is empty, it must be deployed.
type attempt struct {
	says  string
	files files
}

// flatten gives each attempt a folder, with a fleet.yaml. A name that starts with "link " is left out.
func flatten(attempts map[string]attempt) files {
	all := files{}
	for dir, a := range attempts {
		all[dir+"/fleet.yaml"] = ""
		for name, content := range a.files {
			if !strings.HasPrefix(name, "link ") {
				all[dir+"/"+name] = content
			}
		}
	}
	return all
}

func configMap(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n", name)
}

const chartYAML = "apiVersion: v2\nname: app\nversion: 1.0.0\n"

func chart(template string, more ...string) files {
	f := files{"Chart.yaml": chartYAML, "templates/a.yaml": template}
	for i := 0; i < len(more); i += 2 {
		f[more[i]] = more[i+1]
	}
	return f
}

// lines repeats a format with the numbers i and i+1.
func lines(count int, format string) string {
	var text strings.Builder
	for i := range count {
		text.WriteString(strings.NewReplacer("<i>", fmt.Sprint(i), "<next>", fmt.Sprint(i+1)).Replace(format))
	}
	return text.String()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// judging is long, because no bundle is applied until each of the bad ones has run into its limit.
const judging = 3 * harness.Patience

// judge waits until every bundle has the outcome that its attempt names.
func judge(t *testing.T, p harness.Plumbline, repo, commit string, attempts map[string]attempt) {
	t.Helper()
	harness.Within(t, judging, func() error {
		status, err := p.Status(t.Context(), "--name", repo)
		if err != nil || !status.At(commit) {
			return fmt.Errorf("no status for the commit: %+v, %w", status.Repos, err)
		}
		var wrong []string
		settled := true
		for dir, a := range attempts {
			b := status.Bundle(repo + "-" + dir)
			if a.says == "" && !b.InSync() || a.says != "" && (b.State != "ErrApplied" || !strings.Contains(b.Message, a.says)) {
				wrong = append(wrong, fmt.Sprintf("%s is %s, with %q; want %q", dir, b.State, b.Message, a.says))
				// A late garbage collection can reach the memory limit before another. The retry decides.
				settled = settled && (b.State == "ErrApplied" && !strings.Contains(b.Message, "stopped at the memory limit") || b.InSync())
			}
		}
		if len(wrong) > 0 && settled {
			t.Fatal(strings.Join(wrong, "\n"))
		} else if len(wrong) > 0 {
			return errors.New(strings.Join(wrong, "\n"))
		}
		return nil
	})
}
