package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/internal/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/controlplane/child"
	"github.com/plumbline-gitops/plumbline/internal/pretendnode"
)

// stage holds everything that the tour runs on, in one temporary folder.
type stage struct {
	out   io.Writer
	dir   string
	plane *controlplane.ControlPlane
	node  *pretendnode.Node
	repo  drive.Repo
	head  string
	cli   drive.CLI
	agent *child.Process
}

func (s *stage) open(ctx context.Context, binary, example string) (err error) {
	if binary, err = filepath.Abs(binary); err != nil {
		return err
	}
	if _, err := os.Stat(binary); err != nil {
		return fmt.Errorf("%w; run make build", err)
	}
	if s.dir, err = os.MkdirTemp("", "plumbline-demo-"); err != nil {
		return err
	}
	if s.repo, err = drive.InitRepo(ctx, filepath.Join(s.dir, "shop")); err != nil {
		return err
	}
	if err := os.CopyFS(s.repo.Dir, os.DirFS(example)); err != nil {
		return fmt.Errorf("copy %s: %w", example, err)
	}
	if s.head, err = s.repo.CommitAll(ctx, "Open the shop"); err != nil {
		return err
	}

	s.say("Starting a real etcd, kube-apiserver and kube-controller-manager on loopback.")
	s.say("The node is a simulation: it marks Pods ready and runs no containers.")
	s.plane, err = controlplane.Start(ctx, controlplane.Options{Controllers: controlplane.WorkloadControllers(), Dir: filepath.Join(s.dir, "cluster")})
	if err != nil {
		return err
	}
	s.cli = drive.CLI{Binary: binary, Kubeconfig: s.plane.Kubeconfig(controlplane.Agent), CacheDir: filepath.Join(s.dir, "cache")}
	s.node, err = pretendnode.Start(ctx, s.plane.Config(controlplane.Person))
	return err
}

func (s *stage) close() {
	if s.agent != nil {
		_ = s.agent.Terminate(5 * time.Second) // it is gone either way
	}
	if s.node != nil {
		s.node.Stop()
	}
	if s.plane != nil {
		s.plane.Stop()
	}
	if err := os.RemoveAll(s.dir); err != nil {
		s.say("Left behind: %v", err)
	}
}

func (s *stage) agentLog() string { return filepath.Join(s.dir, "agent.log") }

func (s *stage) agentEnded() error {
	return fmt.Errorf("the agent ended; its log ends:\n%s", s.agent.Tail())
}

// await returns once the status is about the newest commit and is accepted.
func (s *stage) await(ctx context.Context, what string, accept func(drive.Status) bool) error {
	var status drive.Status
	var unreadable error
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		if s.agent.Exited() {
			return false, s.agentEnded()
		}
		status, unreadable = s.cli.Status(ctx)
		return unreadable == nil && status.At(s.head) && accept(status), nil
	})
	if !wait.Interrupted(err) {
		return err
	}
	if unreadable != nil {
		return fmt.Errorf("waiting for %s: %w", what, unreadable)
	}
	return fmt.Errorf("waiting for %s: the status is still %+v\nThe agent's log ends:\n%s", what, status, s.agent.Tail())
}

func (s *stage) say(format string, args ...any) {
	_, _ = fmt.Fprintf(s.out, format+"\n", args...) // there is nowhere else to report to
}

// show prints a command and its output as a terminal would have.
func (s *stage) show(program string, args []string, output string) {
	words := []string{program}
	for _, arg := range args {
		words = append(words, quote(arg))
	}
	s.say("\n   $ %s", strings.Join(words, " "))
	for line := range strings.Lines(output) {
		s.say("%s", strings.TrimRight("   "+line, " \n"))
	}
}

// quote makes a word safe to paste into a shell.
func quote(word string) string {
	if !strings.ContainsAny(word, " \t\n\"'\\`$&|;<>()[]{}*?!#~") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func (s *stage) kubectl(ctx context.Context, args ...string) error {
	out, err := s.plane.Kubectl(ctx, args...)
	s.show("kubectl", args, out)
	return err
}

func (s *stage) status(ctx context.Context) error {
	out, err := s.cli.Command(ctx, "status").CombinedOutput()
	s.show("plumbline", []string{"status"}, string(out))
	return err
}

// edit replaces text in a file of the repository.
func (s *stage) edit(name, from, to string) error {
	path := filepath.Join(s.repo.Dir, name)
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, after, found := strings.Cut(string(content), from)
	if !found {
		return fmt.Errorf("%s lacks %q", name, from)
	}
	s.say("   %s: %q becomes %q", name, from, to)
	return os.WriteFile(path, []byte(before+to+after), 0o644)
}
