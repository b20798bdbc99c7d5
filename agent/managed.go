package agent

import (
	"context"
	"sync"

	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// managed is an agent under a hub. It serves every repository that it has a grant or a record for,
// so that a hub which is away or has forgotten one changes nothing.
type managed struct {
	*agent
	// ended says that a follower has stopped. linked is closed once link is set.
	ended  signal
	linked chan struct{}
	link   *upstream.Link

	workers   sync.WaitGroup
	followMu  sync.Mutex
	followers map[string]*follower
}

func (a *agent) serveHub(ctx context.Context) error {
	m := &managed{agent: a, ended: newSignal(), linked: make(chan struct{}), followers: map[string]*follower{}}
	a.Metrics.WatchHub(func() bool {
		select {
		case <-m.linked:
			return m.link.InTouch()
		default:
			return false
		}
	})
	ctx, stop := context.WithCancel(ctx)
	defer m.workers.Wait()
	defer stop()
	// Persist fails only when ctx ends, which is checked below.
	_ = retryWait.Persist(ctx, a.Log, "cannot read the records", func(ctx context.Context) error {
		repos, err := record.Repos(ctx, a.client, a.Namespace)
		m.follow(ctx, repos)
		return err
	})
	_ = retryWait.Persist(ctx, a.Log, "cannot connect to the hub", func(ctx context.Context) (err error) {
		m.link, err = upstream.Connect(ctx, upstream.Config(*a.Hub), upstream.SecretStore{Client: a.client, Namespace: a.Namespace}, a.Log)
		return err
	})
	if ctx.Err() != nil {
		return nil
	}
	close(m.linked)
	m.workers.Go(func() { m.discover(ctx) })
	return m.link.Keep(ctx, a.Log, func() {
		m.followMu.Lock()
		defer m.followMu.Unlock()
		for _, f := range m.followers {
			f.unreported.send()
		}
	})
}

// discover starts a follower for each repository that the hub grants anything of.
func (m *managed) discover(ctx context.Context) {
	changed := newSignal()
	view := m.link.View(changed.send)
	defer view.Close()
	for {
		deployments, _ := m.link.Deployments(ctx, view, "") // The heartbeat tells of a hub that is away.
		repos := make([]string, len(deployments))
		for i, d := range deployments {
			repos[i] = d.Spec.Repo
		}
		m.follow(ctx, repos)
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-m.ended:
		}
	}
}

// follow starts a follower for each of the repositories that has none.
func (m *managed) follow(ctx context.Context, repos []string) {
	m.followMu.Lock()
	defer m.followMu.Unlock()
	m.scheduler.expect(repos...)
	for _, name := range repos {
		if m.followers[name] != nil {
			continue
		}
		f := &follower{managed: m, name: name, regranted: newSignal(), unreported: newSignal()}
		m.followers[name] = f
		m.workers.Go(func() {
			_ = retryWait.Persist(ctx, m.Log, "cannot serve repository "+name, f.run) // It fails only when ctx ends.
			m.followMu.Lock()
			defer m.followMu.Unlock()
			if ctx.Err() == nil {
				m.forget(name)
				delete(m.followers, name)
				m.ended.send()
			}
		})
	}
}
