// Screenshots runs the demo, edits its clusters by hand, and saves two pictures of the web page.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/chromedp/chromedp"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plumbline-gitops/plumbline/e2e/browser"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

func main() {
	demo := flag.String("demo", "bin/demo", "the demo program")
	dir := flag.String("out", "docs/images", "the folder for the pictures")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *demo, *dir)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "screenshots:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, program, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	tab, closeBrowser, err := browser.Start(ctx)
	if err != nil {
		return err
	}
	defer closeBrowser()

	demo := exec.CommandContext(ctx, program)
	demo.Stderr, demo.Cancel = os.Stderr, func() error { return demo.Process.Signal(syscall.SIGTERM) }
	out, err := demo.StdoutPipe()
	if err != nil {
		return err
	}
	if err := demo.Start(); err != nil {
		return err
	}
	defer func() {
		cancel()
		_ = demo.Wait() // It reports its own failures.
	}()
	kubeconfig, link, err := readInvitation(io.TeeReader(out, os.Stdout))
	if err != nil {
		return err
	}
	if err := editByHand(ctx, kubeconfig); err != nil {
		return err
	}
	return capture(tab, link, dir)
}

// readInvitation returns once the tour is over.
func readInvitation(out io.Reader) (kubeconfig, link string, err error) {
	for lines := bufio.NewScanner(out); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		if path, ok := strings.CutPrefix(line, "export KUBECONFIG="); ok {
			kubeconfig = strings.Trim(path, "'")
		} else if strings.Contains(line, "/open?code=") {
			link = line
		}
		if kubeconfig != "" && link != "" {
			return kubeconfig, link, nil
		}
	}
	return "", "", errors.New("the demo ended without printing its kubeconfig and its link")
}

func editByHand(ctx context.Context, kubeconfig string) error {
	set, err := programs.Kubernetes(ctx)
	if err != nil {
		return err
	}
	for _, edit := range []string{
		"--context east set image deployment/web web=nginx:hotfix",
		"--context east set resources deployment/web --requests=cpu=2",
		`--context west patch configmap settings -p {"data":{"currency":"USD"}}`,
	} {
		kubectl := exec.CommandContext(ctx, set.Kubectl.Path, append(strings.Fields(edit), "-n", "shop", "--kubeconfig", kubeconfig)...)
		kubectl.Env = append(os.Environ(), "KUBECACHEDIR="+filepath.Join(filepath.Dir(kubeconfig), "kubectl-cache"))
		if out, err := kubectl.CombinedOutput(); err != nil {
			return fmt.Errorf("kubectl %s: %w: %s", edit, err, out)
		}
	}
	return nil
}

func capture(tab context.Context, link, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	server, _, _ := strings.Cut(link, "/open")
	for _, shot := range []struct{ file, address, ready string }{
		{"overview.png", link, `document.querySelectorAll("#grid .drift").length == 2`},
		{"drift.png", server + "/n/plumbline-system/bundles/shop-web/drift?cluster=east", `document.querySelectorAll(".writer").length >= 2`},
	} {
		if err := chromedp.Do(tab, browser.Screen{Width: 1180, Height: 560}.Use(), chromedp.Navigate(shot.address)); err != nil {
			return err
		}
		if err := await(tab, `document.body.dataset.connected == "true" && `+shot.ready); err != nil {
			return err
		}
		if err := browser.Screenshot(tab, filepath.Join(dir, shot.file)); err != nil {
			return err
		}
	}
	return nil
}

func await(tab context.Context, expression string) error {
	err := wait.PollUntilContextTimeout(tab, time.Second, time.Minute, true, func(ctx context.Context) (bool, error) {
		return chromedp.Run(ctx, chromedp.Evaluate[bool](expression))
	})
	if err != nil {
		text, _ := chromedp.Run(tab, chromedp.Evaluate[string]("document.body.innerText")) // It only adds to the error.
		return fmt.Errorf("waiting for %s: %w; the page says:\n%s", expression, err, text)
	}
	return nil
}
