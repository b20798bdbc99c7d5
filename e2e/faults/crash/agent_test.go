package crash

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// agent is the real program behind a proxy, with a namespace of its own. It may serve many sites,
// because starting it costs more than all that it does for one.
type agent struct {
	*testing.T
	*world
	namespace string
	plumbline harness.Plumbline
	proxy     *proxy.Proxy
	// sites finds a site by its name, and by those of its records.
	sites sync.Map
}

func (w *world) newAgent(t *testing.T) *agent {
	a := &agent{
		T: t, world: w, namespace: fmt.Sprint("agent-", w.names.Add(1)),
		plumbline: w.cluster.Plumbline(t), proxy: proxy.Start(t, w.cluster.Config(controlplane.Agent)),
	}
	a.plumbline.Kubeconfig, a.plumbline.Env = a.proxy.Kubeconfig, []string{"PLUMBLINE_NAMESPACE=" + a.namespace}
	a.must(w.person.EnsureNamespace(t.Context(), a.namespace))
	a.proxy.Intercept(a.route)
	return a
}

func (a *agent) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

// route shows each write to the witness of its site.
func (a *agent) route(call *proxy.Call) {
	if !call.Writes() {
		return
	}
	key := siteName.FindString(call.Path + string(call.Body[:min(len(call.Body), 4096)])) // An event names it in its body.
	if parts := strings.Split(call.Name, "."); len(parts) > 2 && parts[1] == "record" {
		key = strings.Join(parts[:3], ".")
	}
	if s, ok := a.sites.Load(key); ok {
		s.(*site).witness.see(call)
	} else {
		a.Errorf("%s belongs to no site", call)
	}
}

// pass runs the agent once for all GitRepos, with an empty cache. A site with a target stops dead
// there, and once the others are done, the agent is killed with those writes still unanswered.
func (a *agent) pass(sites []*site, targets map[*site]target) {
	a.Helper()
	ctx, cancel := context.WithTimeout(a.Context(), 5*time.Minute)
	defer cancel()
	var ended []<-chan struct{}
	for _, s := range sites {
		ended = append(ended, s.witness.arm(targets[s]))
	}
	a.plumbline.CacheDir = a.TempDir()
	cmd := a.plumbline.Command(ctx, "agent", "--once", "--concurrency=1000", "--request-timeout=10m")
	var stderr strings.Builder
	cmd.Stderr = &stderr
	a.must(cmd.Start())
	var err error
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		err = cmd.Wait()
	}()
	hit := false
	for i, s := range sites {
		select {
		case <-ended[i]:
		case <-exited:
		}
		hit = hit || s.witness.hit()
	}
	if hit {
		a.must(cmd.Process.Kill())
	}
	<-exited
	a.proxy.Disconnect()
	a.proxy.Settle()
	if exit, ok := errors.AsType[*exec.ExitError](err); ctx.Err() != nil || hit && (!ok || exit.Exited()) {
		a.Fatalf("the agent was not killed at its points, and ended with %v:\n%s", err, &stderr)
	} else if !hit && err != nil {
		log := stderr.String()
		a.Errorf("the agent ended with %v:\n%s", err, log[max(0, len(log)-2000):])
	}
}
