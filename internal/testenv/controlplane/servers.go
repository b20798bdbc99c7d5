package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane/child"
)

// startTimeout is generous because a busy two-core machine starts several control planes at once.
const startTimeout = 4 * time.Minute

var errExited = errors.New("exited")

// serverCommand lets the servers trade memory for time, where GOGC itself would reach the agent under test too.
func serverCommand(path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	if percent := os.Getenv("PLUMBLINE_TEST_SERVER_GOGC"); percent != "" {
		cmd.Env = append(cmd.Environ(), "GOGC="+percent)
	}
	return cmd
}

// oldEtcd reports whether etcd predates working progress requests. With such an
// etcd, streamed lists are refused, and a read from the API server's cache fails with
// "Too large resource version" unless etcd reports progress unasked within three seconds.
func (c *ControlPlane) oldEtcd() bool {
	v := c.programs.Etcd.Version
	return v.LessThan(version.MustParseGeneric("3.4.31")) || v.Minor() == 5 && v.Patch() < 13
}

// EtcdURL returns the address at which etcd serves its clients.
func (c *ControlPlane) EtcdURL() string { return "http://" + loopback(c.ports.etcd) }

func (c *ControlPlane) startEtcd(ctx context.Context) (err error) {
	peer := "http://" + loopback(c.ports.etcdPeer)
	cmd := serverCommand(c.programs.Etcd.Path, "--data-dir="+c.file("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+c.EtcdURL(), "--advertise-client-urls="+c.EtcdURL(),
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
		"--heartbeat-interval=20", "--election-timeout=100") // a lone member need not wait long to elect itself
	if c.oldEtcd() {
		// These reports are most of what an idle control plane costs, so they are as rare as they can be.
		cmd.Env = append(cmd.Environ(), "ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=2s")
	}
	if c.etcd, err = child.Start(cmd, c.file("etcd.log")); err != nil {
		return err
	}
	return await(ctx, "etcd", c.etcd, http.DefaultClient, c.EtcdURL()+"/health")
}

// StartAPIServer starts the API server again after StopAPIServer, at the same
// address and with the same data, and returns once it is ready.
func (c *ControlPlane) StartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.apiServer != nil && !c.apiServer.Exited() {
		return errors.New("the API server is already running")
	}
	flags := []string{
		"--etcd-servers=" + c.EtcdURL(),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strconv.Itoa(c.ports.apiServer),
		// Service addresses come from the loopback range, so the API server never dials off this host.
		"--service-cluster-ip-range=127.64.0.0/16", "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + c.file(servingCertFile), "--tls-private-key-file=" + c.file(servingKeyFile),
		"--token-auth-file=" + c.file(tokensFile), "--authorization-mode=RBAC",
		"--service-account-issuer=https://127.0.0.1",
		"--service-account-key-file=" + c.file(accountKeyFile), "--service-account-signing-key-file=" + c.file(accountKeyFile),
		"--audit-policy-file=" + c.file("audit-policy.yaml"), "--audit-log-path=" + c.file(auditFile), "--audit-log-maxsize=10000",
		"--allow-privileged",
	}
	if c.oldEtcd() {
		flags = append(flags, "--feature-gates=WatchList=false")
	}
	cmd := serverCommand(c.programs.APIServer.Path, append(flags, c.options.APIServerFlags...)...)
	process, err := child.Start(cmd, c.file("kube-apiserver.log"))
	if err != nil {
		return err
	}
	c.apiServer = process
	return c.awaitPaths(ctx, "kube-apiserver", process, "/readyz", "/api/v1/namespaces/kube-system", "/api/v1/namespaces/default")
}

// StopAPIServer kills the API server, as a crash would. The data stays.
func (c *ControlPlane) StopAPIServer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.apiServer.Kill()
}

// RestartAPIServer is StopAPIServer followed by StartAPIServer.
func (c *ControlPlane) RestartAPIServer(ctx context.Context) error {
	c.StopAPIServer()
	return c.StartAPIServer(ctx)
}

func (c *ControlPlane) startControllers(ctx context.Context) (err error) {
	names := c.options.Controllers
	if len(names) == 0 {
		return nil
	}
	cmd := serverCommand(c.programs.ControllerManager.Path, "--controllers="+strings.Join(names, ","),
		"--kubeconfig="+c.Kubeconfig(Person), "--secure-port=0", "--leader-elect=false",
		"--kube-api-qps=200", "--kube-api-burst=400",
		"--service-account-private-key-file="+c.file(accountKeyFile), "--root-ca-file="+c.file(servingCertFile))
	if c.controllers, err = child.Start(cmd, c.file("kube-controller-manager.log")); err != nil {
		return err
	}
	// It serves no health endpoint here, so its first visible deed stands in for one.
	if !slices.Contains(names, "serviceaccount") {
		return nil
	}
	return c.awaitPaths(ctx, "kube-controller-manager", c.controllers, "/api/v1/namespaces/default/serviceaccounts/default")
}

func (c *ControlPlane) awaitPaths(ctx context.Context, name string, process *child.Process, paths ...string) error {
	config := c.Config(Person)
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := await(ctx, name, process, client, config.Host+path); err != nil {
			return err
		}
	}
	return nil
}

// await polls url until it answers 200, and gives up as soon as process ends.
func await(ctx context.Context, name string, process *child.Process, client *http.Client, url string) error {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		if process.Exited() {
			return false, errExited
		}
		return answers(ctx, client, url), nil
	})
	if err != nil {
		return fmt.Errorf("%s: %w; its log ends:\n%s", name, err, process.Tail())
	}
	return nil
}

func answers(ctx context.Context, client *http.Client, url string) bool {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	return response.Body.Close() == nil && response.StatusCode == http.StatusOK
}
