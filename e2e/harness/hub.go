package harness

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// Hub is a running `plumbline hub`. Its Plumbline runs commands against the hub's cluster.
type Hub struct {
	Plumbline
	Cluster *Cluster
	Daemon  *Daemon
	// URL is that of the hub's own listener. It changes with each Start.
	URL   string
	flags []string
}

// StartHub runs a hub on the cluster, and returns once its kinds are served. It polls four
// times a second, and holds no Lease unless the flags say so.
func (c *Cluster) StartHub(t testing.TB, flags ...string) *Hub {
	t.Helper()
	h := &Hub{Plumbline: c.Plumbline(t), Cluster: c, flags: flags}
	h.Start(t)
	return h
}

// Start runs the hub again after its Daemon has ended. It lasts as long as t.
func (h *Hub) Start(t testing.TB) {
	t.Helper()
	h.Daemon = h.StartDaemon(t, slices.Concat([]string{"hub", "--poll-interval", "250ms", "--listen", "127.0.0.1:0", "--leader-elect=false"}, h.flags)...)
	h.URL = h.Daemon.URL(t)
	Eventually(t, func() error { return answers(t, h.URL+"/readyz") })
}

// Invite runs `cluster add NAME -o config` with any further arguments, and returns the file that holds its output.
func (h *Hub) Invite(t testing.TB, name string, args ...string) string {
	t.Helper()
	result := h.Run(t, append([]string{"cluster", "add", name, "-o", "config"}, args...)...)
	if result.ExitCode != 0 {
		t.Fatalf("cluster add %s: %s", name, result.Stderr)
	}
	path := filepath.Join(t.TempDir(), "join.yaml")
	must(t, os.WriteFile(path, []byte(result.Stdout), 0o600))
	return path
}

// Member is an agent under a hub. Its Plumbline runs commands against its own cluster.
type Member struct {
	Plumbline
	Cluster *Cluster
	Daemon  *Daemon
	// Config is the file from Invite, and Flags are added to it.
	Config string
	Flags  []string
}

// Join invites the cluster under that name, with labels as key=value, and starts its agent.
func (h *Hub) Join(t testing.TB, c *Cluster, name string, labels ...string) *Member {
	t.Helper()
	var args []string
	for _, label := range labels {
		args = append(args, "--label", label)
	}
	return c.StartMember(t, h.Invite(t, name, args...))
}

// StartMember starts an agent with the file from Invite. It does not wait for the agent to join.
func (c *Cluster) StartMember(t testing.TB, config string, flags ...string) *Member {
	t.Helper()
	m := &Member{Plumbline: c.Plumbline(t), Cluster: c, Config: config, Flags: flags}
	m.Start(t)
	return m
}

// Start runs the agent again after its Daemon has ended. It lasts as long as t.
func (m *Member) Start(t testing.TB) {
	t.Helper()
	m.Daemon = m.StartDaemon(t, append([]string{"agent", "--config", m.Config}, m.Flags...)...)
}

func answers(t testing.TB, url string) error {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s", url, response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
