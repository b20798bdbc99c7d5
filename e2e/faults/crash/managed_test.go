package crash

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/faults/stage"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// layout gives each ConfigMap its folder and its value.
type layout map[string][2]string

var (
	firstLayout = layout{"kept": {"a", "1"}, "moved": {"a", "1"}, "pruned": {"a", "1"}, "other": {"b", "1"}, "removed": {"c", "1"}}
	// nextLayout changes, moves, prunes and adds an object, and removes a bundle.
	nextLayout = layout{"kept": {"a", "2"}, "moved": {"b", "1"}, "other": {"b", "1"}, "added": {"b", "1"}}
)

// managedPoint is the nth write to the agent's own cluster in one act of the story.
type managedPoint struct {
	act     string
	nth     int
	after   bool
	reverts bool
}

// TestUnderAHub kills a daemon that takes its grants from a hub. The hub needs a control plane of
// its own, because it would serve the other tests' GitRepos.
func TestUnderAHub(t *testing.T) {
	cluster := stage.StartCluster(t)
	hub := cluster.StartHub(t, "--poll-interval=200ms")
	points := []managedPoint{{"install", 4, true, false}, {"change", 3, true, true}, {"uninstall", 2, false, false}}
	if harness.Thorough() {
		points = nil
		writes := playManaged(stage.New(t, cluster), hub, managedPoint{}).writes
		for _, act := range []string{"install", "change", "uninstall"} {
			for nth := 1; nth <= writes[act]; nth++ {
				if points = append(points, managedPoint{act, nth, false, false}, managedPoint{act, nth, true, false}); act == "change" {
					points = append(points, managedPoint{act, nth, true, true})
				}
			}
		}
	}
	var hits atomic.Int32
	for batch := range slices.Chunk(points, 4) {
		stories := map[string]func(*stage.Stage){}
		for _, at := range batch {
			stories[fmt.Sprintf("%+v", at)] = func(s *stage.Stage) {
				if playManaged(s, hub, at).restarted {
					hits.Add(1)
				}
			}
		}
		stage.Together(t, cluster, stories)
	}
	// Bundles race, so the last writes of an act may not come.
	if t.Logf("the agent was killed at %d of %d points", hits.Load(), len(points)); int(hits.Load()) < len(points)*3/4 {
		t.Error("that is too few")
	}
}

type managed struct {
	*stage.Stage
	at        managedPoint
	proxy     *proxy.Proxy
	join      string
	daemon    *harness.Daemon
	restarted bool
	// inGit is what the cluster must come to, and uids holds the objects that must never be recreated.
	inGit layout
	uids  map[string]types.UID

	mu     sync.Mutex
	act    string
	writes map[string]int
	dead   bool
}

func playManaged(s *stage.Stage, hub *harness.Hub, at managedPoint) *managed {
	m := &managed{Stage: s, at: at, proxy: proxy.Start(s, s.Cluster.Config(controlplane.Agent)), join: s.Join(hub), uids: map[string]types.UID{}, writes: map[string]int{}}
	s.Plumbline.Kubeconfig = m.proxy.Kubeconfig
	m.proxy.Intercept(func(call *proxy.Call) {
		if call.Writes() && !m.lets(call) {
			call.Hang(nil)
		}
	})
	m.daemon = s.StartAgent(m.join)
	m.play("install", func() {
		m.commit(firstLayout)
		s.Apply(s.GitRepo())
	})
	m.play("change", func() { m.commit(nextLayout) })
	m.play("uninstall", func() {
		m.inGit = nil
		s.Kubectl("delete gitrepo shop -n $WORKSPACE --wait=false")
	})
	m.daemon.Stop(s)
	return m
}

// lets passes writes on one at a time, and reports whether to answer.
func (m *managed) lets(call *proxy.Call) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.dead {
		return false
	}
	m.writes[m.act]++
	if m.dead = m.act == m.at.act && m.writes[m.act] == m.at.nth; !m.dead || m.at.after {
		call.Forward()
	}
	return !m.dead
}

func (m *managed) commit(next layout) {
	tree := stage.Files{}
	for name, place := range next {
		tree[place[0]+"/fleet.yaml"], tree[place[0]+"/"+name+".yaml"] = "", stage.ConfigMap("$NS", name, place[1])
	}
	var old []string
	for name, place := range m.inGit {
		old = append(old, place[0]+"/fleet.yaml", place[0]+"/"+name+".yaml")
	}
	m.inGit = next
	m.Commit(tree, old...)
}

// play waits until an act has had its effect, and restarts the agent if it has met its point.
func (m *managed) play(act string, begin func()) {
	m.mu.Lock()
	m.act = act
	m.mu.Unlock()
	begin()
	harness.Eventually(m, func() error {
		err := errors.Join(m.checkHub(), m.checkCluster())
		m.mu.Lock()
		dead := m.dead
		if err == nil && !dead {
			m.act = "none"
		}
		m.mu.Unlock()
		if dead {
			m.restart()
			return errors.New("the agent has just restarted")
		}
		return err
	})
}

func (m *managed) restart() {
	m.daemon.Kill()
	m.proxy.Disconnect()
	m.proxy.Settle()
	if m.at.reverts {
		m.commit(firstLayout)
	}
	m.mu.Lock()
	m.dead = false
	m.mu.Unlock()
	m.Plumbline.CacheDir, m.restarted = m.TempDir(), true
	m.daemon = m.StartAgent(m.join)
}

func (m *managed) folders() []string {
	var all []string
	for _, place := range m.inGit {
		all = append(all, place[0])
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (m *managed) checkHub() error {
	obj := m.Get(status.Ref("GitRepo", m.Workspace, "shop"))
	if obj == nil || m.inGit == nil {
		return stage.Same(obj == nil, m.inGit == nil)
	}
	r, err := kube.Decode[api.GitRepo](obj)
	if err != nil {
		return err
	}
	s, bundles := r.Status, len(m.folders())
	return errors.Join(stage.Same(s.Commit, m.Head), stage.Same(s.Display.Message, ""), stage.Same(s.Summary.Ready, bundles), stage.Same(s.Summary.DesiredReady, bundles))
}

func (m *managed) checkCluster() error {
	objects, err := m.Person.List(m.Context(), stage.ConfigMapRef(m.NS, ""), "")
	m.Must(err)
	live := layout{}
	for _, obj := range objects {
		name, uid := obj.GetName(), obj.GetUID()
		owner, _ := object.OwnerOf(&obj)
		live[name] = [2]string{strings.TrimPrefix(owner.Bundle, "shop-"), object.Text(obj.Object, "data", "value")}
		if m.uids[name] != "" && m.uids[name] != uid {
			m.Fatalf("%s was recreated", name)
		} else if firstLayout[name][0] != "" && nextLayout[name][0] != "" {
			m.uids[name] = uid
		}
	}
	if !maps.Equal(live, m.inGit) {
		return fmt.Errorf("the cluster has %v, and git %v", live, m.inGit)
	}
	records, err := m.Person.List(m.Context(), object.SecretRef(m.Home, ""), "plumbline.dev/record-of")
	m.Must(err)
	if len(records) != len(m.folders()) {
		return fmt.Errorf("there are %d records for the folders %v", len(records), m.folders())
	}
	return nil
}
