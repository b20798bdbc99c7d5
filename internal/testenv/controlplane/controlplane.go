// Package controlplane runs a real etcd, kube-apiserver and
// kube-controller-manager on loopback, for tests and for the demo. Any number
// of control planes can run side by side. There is no scheduler and no kubelet;
// package pretendnode simulates those.
package controlplane

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/child"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/programs"
)

// The two users. Both may do everything.
const (
	// Agent is the program under test. Its requests are recorded.
	Agent = "agent"
	// Person is everybody else, the controllers included.
	Person = "person"
)

// Options configure a control plane. The zero value starts etcd and the API
// server alone, which is the cheapest.
type Options struct {
	// Controllers are kube-controller-manager's names for the controllers to
	// run. With none, namespaces never finish deleting and get no default
	// ServiceAccount, which a Pod needs.
	Controllers []string
	// Dir receives the logs, credentials and data, and is kept. It must not
	// have served another control plane. By default a temporary folder is used,
	// which Stop removes.
	Dir string
	// APIServerFlags are added to the API server's command line.
	APIServerFlags []string
}

// BasicControllers keep namespaces, accounts, roles and owners in order. They
// give Deployments their ReplicaSets, but create no Pods.
func BasicControllers() []string {
	return []string{"namespace", "garbagecollector", "serviceaccount", "clusterrole-aggregation", "deployment", "pvc-protection"}
}

// WorkloadControllers are the basic ones, those that create Pods, and those
// that fill in ServiceAccount token Secrets.
func WorkloadControllers() []string {
	return append(BasicControllers(), "replicaset", "statefulset", "daemonset", "job", "ttl-after-finished",
		"serviceaccount-token", "root-ca-cert-publisher")
}

// ControlPlane is a running control plane. Its methods are safe for concurrent use.
type ControlPlane struct {
	options  Options
	programs programs.Set
	dir      string
	ports    ports
	ca       []byte
	tokens   map[string]string
	audit    auditLog

	mu                           sync.Mutex
	etcd, apiServer, controllers *child.Process
}

// Start returns once the API server is ready. The context bounds only the
// start, which may include installing the programs; call Stop to end it.
func Start(ctx context.Context, options Options) (*ControlPlane, error) {
	set, err := programs.Kubernetes(ctx)
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		c := &ControlPlane{options: options, programs: set}
		err := c.start(ctx)
		if err == nil {
			return c, nil
		}
		c.Stop()
		// A stranger may have taken a port between its choice and its use.
		if !errors.Is(err, errExited) || attempt == 3 {
			return nil, fmt.Errorf("start the control plane: %w", err)
		}
	}
}

func (c *ControlPlane) start(ctx context.Context) error {
	if err := c.makeDir(); err != nil {
		return err
	}
	if err := c.ports.reserve(); err != nil {
		return err
	}
	if err := c.writeCredentials(); err != nil {
		return err
	}
	if err := os.WriteFile(c.file("audit-policy.yaml"), []byte(auditPolicy), 0o600); err != nil {
		return err
	}
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	return c.startControllers(ctx)
}

func (c *ControlPlane) makeDir() (err error) {
	if c.options.Dir == "" {
		c.dir, err = os.MkdirTemp("", "plumbline-controlplane-")
		return err
	}
	if c.dir, err = filepath.Abs(c.options.Dir); err != nil {
		return err
	}
	return os.MkdirAll(c.dir, 0o700)
}

// Stop ends every process and waits for it. It may be called repeatedly.
func (c *ControlPlane) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, process := range []*child.Process{c.controllers, c.apiServer, c.etcd} {
		if process != nil {
			process.Kill()
		}
	}
	c.ports.release()
	if c.options.Dir == "" {
		_ = os.RemoveAll(c.dir) // at worst a temporary folder is left behind
	}
}

// Dir returns the folder that holds the logs.
func (c *ControlPlane) Dir() string { return c.dir }

func (c *ControlPlane) file(name string) string { return filepath.Join(c.dir, name) }

// KubectlPath returns a kubectl that suits this control plane.
func (c *ControlPlane) KubectlPath() string { return c.programs.Kubectl.Path }

// Kubectl runs kubectl as Person and returns its standard output. An error
// includes what kubectl wrote to standard error.
func (c *ControlPlane) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.KubectlWithInput(ctx, "", args...)
}

// KubectlWithInput is Kubectl with text on standard input.
func (c *ControlPlane) KubectlWithInput(ctx context.Context, stdin string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, c.KubectlPath(), args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig(Person), "KUBECACHEDIR="+c.file("kubectl-cache"), "KUBERC=off")
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out), fmt.Errorf("kubectl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(out), nil
}

// PIDs returns the process IDs of etcd and of the API server.
func (c *ControlPlane) PIDs() (etcd, apiServer int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.etcd.PID(), c.apiServer.PID()
}
