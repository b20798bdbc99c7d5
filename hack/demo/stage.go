package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/plumbline-gitops/plumbline/e2e/drive"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/child"
	"github.com/plumbline-gitops/plumbline/internal/testenv/pretendnode"
)

// hub is the name of the hub's context in the kubeconfig. Each member's context has the member's name.
const hub = "hub"

var members = []struct{ name, label string }{{"canary", "env=canary"}, {"east", "env=prod"}, {"west", "env=prod"}}

// stage holds everything that the tour runs on, in one temporary folder.
type stage struct {
	out io.Writer
	dir string
	// planes holds the hub's control plane, and then the members'.
	planes []*controlplane.ControlPlane
	nodes  []*pretendnode.Node
	repo   drive.Repo
	head   string
	cli    drive.CLI
	// hubURL is that of the hub's own listener.
	hubURL  string
	daemons []*child.Process
	// ended tells of each daemon that has exited.
	ended chan error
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

	s.cli = drive.CLI{Binary: binary, Kubeconfig: filepath.Join(s.dir, "kubeconfig")}
	s.say("Starting a hub and three clusters on loopback, each a real etcd, kube-apiserver and kube-controller-manager.")
	s.say("Their nodes are a simulation: they mark Pods ready and run no containers.")
	return s.startClusters(ctx)
}

// startClusters starts the control planes and their nodes, and writes one kubeconfig for all.
func (s *stage) startClusters(ctx context.Context) error {
	names := []string{hub}
	for _, m := range members {
		names = append(names, m.name)
	}
	s.planes = make([]*controlplane.ControlPlane, len(names))
	var starting errgroup.Group
	for i, name := range names {
		options := controlplane.Options{Controllers: controlplane.WorkloadControllers(), Dir: filepath.Join(s.dir, name)}
		if name == hub {
			options.Controllers = []string{"namespace"}
		}
		starting.Go(func() (err error) {
			s.planes[i], err = controlplane.Start(ctx, options)
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	kubeconfig := clientcmdapi.NewConfig()
	kubeconfig.CurrentContext = hub
	for i, name := range names {
		config := s.planes[i].Config(controlplane.Person)
		kubeconfig.Clusters[name] = &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}
		kubeconfig.AuthInfos[name] = &clientcmdapi.AuthInfo{Token: config.BearerToken}
		kubeconfig.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
		if name == hub {
			continue
		}
		node, err := pretendnode.Start(ctx, config)
		if err != nil {
			return err
		}
		s.nodes = append(s.nodes, node)
	}
	return clientcmd.WriteToFile(*kubeconfig, s.cli.Kubeconfig)
}

func (s *stage) close() {
	for _, daemon := range slices.Backward(s.daemons) {
		_ = daemon.Terminate(5 * time.Second) // it is gone either way
	}
	for _, node := range s.nodes {
		node.Stop()
	}
	for _, plane := range s.planes {
		if plane != nil {
			plane.Stop()
		}
	}
	if err := os.RemoveAll(s.dir); err != nil {
		s.say("Left behind: %v", err)
	}
}

// start runs plumbline in the background for a cluster, with a cache and a log of its own.
func (s *stage) start(ctx context.Context, name string, args ...string) (*child.Process, error) {
	cli := s.cli
	cli.CacheDir = filepath.Join(s.dir, name, "cache")
	// Ctrl-C must not kill it outright; close stops it in good order.
	cmd := cli.Command(context.WithoutCancel(ctx), args...)
	cmd.Dir = s.dir
	daemon, err := child.Start(cmd, filepath.Join(s.dir, name+".log"))
	if err != nil {
		return nil, err
	}
	s.daemons = append(s.daemons, daemon)
	s.say("   $ %s &", commandLine("plumbline", args))
	go func() {
		<-daemon.Done()
		s.ended <- fmt.Errorf("plumbline %s ended on %s; its log ends:\n%s", args[0], name, daemon.Tail())
	}()
	return daemon, nil
}

// until calls check until it returns nil, and gives up if a daemon ends.
func (s *stage) until(ctx context.Context, what string, check func() error) error {
	for deadline := time.After(2 * time.Minute); ; {
		unmet := check()
		if unmet == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-s.ended:
			return err
		case <-deadline:
			return fmt.Errorf("waiting for %s: %w", what, unmet)
		case <-time.After(500 * time.Millisecond):
		}
	}
}

// await returns once the status is about the newest commit and is accepted.
func (s *stage) await(ctx context.Context, what string, accept func(drive.Status) bool) error {
	return s.until(ctx, what, func() error {
		status, err := s.cli.Status(ctx)
		if err == nil && (!status.At(s.head) || !accept(status)) {
			err = fmt.Errorf("the status is still %+v", status)
		}
		return err
	})
}

func (s *stage) say(format string, args ...any) {
	_, _ = fmt.Fprintf(s.out, format+"\n", args...) // there is nowhere else to report to
}

func commandLine(program string, args []string) string {
	words := []string{program}
	for _, arg := range args {
		words = append(words, quote(arg))
	}
	return strings.Join(words, " ")
}

// show prints a command and its output as a terminal would have.
func (s *stage) show(program string, args []string, output string) {
	s.say("\n   $ %s", commandLine(program, args))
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
	out, err := s.planes[0].Kubectl(ctx, append([]string{"--kubeconfig", s.cli.Kubeconfig}, args...)...)
	s.show("kubectl", args, out)
	return err
}

// plumbline runs a command, and prints each line as it comes.
func (s *stage) plumbline(ctx context.Context, args ...string) error {
	s.show("plumbline", args, "")
	cmd := s.cli.Command(ctx, args...)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		s.say("%s", strings.TrimRight("   "+lines.Text(), " "))
	}
	return cmd.Wait()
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
