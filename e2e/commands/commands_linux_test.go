// Package commands_test plays the scripts in testdata against one control plane.
//
// A script has its own namespace $NS for objects, and $AGENT for its agent. Its repository is the
// folder repo. Beside testscript's own commands it can use:
//
//	expand FILE...            replace $NS in files
//	deploy [FLAG...]          commit the folder repo, and run the agent once
//	commit                    only commit it, and set $COMMIT
//	exits N ARG...            run plumbline, and require the exit status N
//	eventually REGEXP CMD...  run a program until its output matches
//	terminal ARG...           run plumbline on a terminal, and take what it shows as stdout
//
// Only exits and terminal run as the audited user, so the audit log shows all that they ask for.
package commands_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

func TestScripts(t *testing.T) {
	cluster, _ := harness.StartClusterWithNode(t)
	bin := t.TempDir()
	kubernetes, err := programs.Kubernetes(t.Context())
	if err = errors.Join(err, os.Symlink(harness.Binary(t), filepath.Join(bin, "plumbline")), os.Symlink(kubernetes.Kubectl.Path, filepath.Join(bin, "kubectl"))); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { requireNoWrite(t, cluster) }) // It runs once the parallel scripts have ended.
	s := scripts{t, filepath.Join(bin, "plumbline"), cluster.Kubeconfig(controlplane.Agent)}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			name := strings.TrimPrefix(filepath.Base(env.WorkDir), "script-")
			for key, value := range map[string]string{
				"PATH": bin + string(os.PathListSeparator) + env.Getenv("PATH"), "HOME": env.WorkDir, "NS": name, "AGENT": name + "-agent",
				"KUBECONFIG": cluster.Kubeconfig(controlplane.Person), "PLUMBLINE_NAMESPACE": name + "-agent",
			} {
				env.Setenv(key, value)
			}
			_, err := drive.InitRepo(t.Context(), filepath.Join(env.WorkDir, "repo"))
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"expand": expand, "commit": s.commit, "deploy": s.deploy, "exits": s.exits, "eventually": eventually, "terminal": s.terminal,
		},
	})
}

func requireNoWrite(t *testing.T, cluster *harness.Cluster) {
	requests, err := cluster.Requests()
	if err != nil || len(requests) == 0 {
		t.Errorf("the audit log has %d requests: %v", len(requests), err)
	}
	for _, request := range requests {
		if request.Mutating() && !request.DryRun {
			t.Errorf("a command that only looks has written: %s", request)
		}
	}
}

type scripts struct {
	t               *testing.T
	binary, audited string
}

func expand(ts *testscript.TestScript, _ bool, files []string) {
	for _, file := range files {
		ts.Check(os.WriteFile(ts.MkAbs(file), []byte(strings.ReplaceAll(ts.ReadFile(file), "$NS", ts.Getenv("NS"))), 0o600))
	}
}

func (s scripts) commit(ts *testscript.TestScript, _ bool, _ []string) {
	commit, err := drive.Repo{Dir: ts.MkAbs("repo")}.CommitAll(s.t.Context(), "Change the manifests")
	ts.Check(err)
	ts.Setenv("COMMIT", commit)
}

func (s scripts) deploy(ts *testscript.TestScript, _ bool, flags []string) {
	s.commit(ts, false, nil)
	ts.Check(ts.Exec("plumbline", append([]string{"agent", "--once", "--name", "shop", "--repo", "file://" + ts.MkAbs("repo")}, flags...)...))
}

func (s scripts) exits(ts *testscript.TestScript, _ bool, args []string) {
	defer ts.Setenv("KUBECONFIG", ts.Getenv("KUBECONFIG"))
	ts.Setenv("KUBECONFIG", s.audited)
	status := 0
	err := ts.Exec("plumbline", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("the exit status is %d", status)
	}
}

func eventually(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(harness.Patience); ts.Exec(args[1], args[2:]...) != nil || !pattern.MatchString(ts.ReadFile("stdout")); time.Sleep(300 * time.Millisecond) {
		if time.Now().After(deadline) {
			ts.Fatalf("no match for %s", args[0])
		}
	}
}

func (s scripts) terminal(ts *testscript.TestScript, _ bool, args []string) {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)
	defer func() { _ = screen.Close() }()
	ts.Check(unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	ts.Check(err)
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	ts.Check(err)

	cmd := exec.CommandContext(s.t.Context(), s.binary, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = ts.MkAbs("."), tty, tty, []string{"KUBECONFIG=" + s.audited}
	for _, name := range []string{"HOME", "PLUMBLINE_NAMESPACE", "NO_COLOR"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(errors.Join(cmd.Start(), tty.Close()))
	_, _ = io.Copy(ts.Stdout(), screen) // A terminal ends with an error.
	_ = cmd.Wait()                      // Scripts judge what it shows.
}
