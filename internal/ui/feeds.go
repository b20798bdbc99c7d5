package ui

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline-gitops/plumbline/internal/status/heartbeat"
	"github.com/plumbline-gitops/plumbline/internal/ui/feed"
)

const (
	maxFeeds = 128
	// feedLinger keeps the watches open from one page to the next.
	feedLinger = 30 * time.Second
)

var errBusy = errors.New("too many pages are open")

// feeds has one set of watches for each namespace that somebody is looking at. They run with the
// server's rights, and all visitors share them.
type feeds struct {
	ctx  context.Context
	mu   sync.Mutex
	open map[string]*sharedFeed
}

type sharedFeed struct {
	*feed.Feed
	namespace string
	stop      context.CancelFunc
	readers   int
	// leaves counts departures, so that a timer can tell whether anybody has come since it was set.
	leaves int

	mu sync.Mutex
	// views has one entry for all visitors with the same rights.
	views map[feed.Rights]arrangement
}

// arrangement is a fleet, and the whole snapshot from which it was made.
type arrangement struct {
	of    *feed.Snapshot
	fleet *fleet
}

func newFeeds(ctx context.Context) *feeds { return &feeds{ctx: ctx, open: map[string]*sharedFeed{}} }

// join returns the namespace's feed, which runs until a while after the last reader has called leave.
func (f *feeds) join(namespace string, server client.WithWatch) (shared *sharedFeed, leave func(), err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if shared = f.open[namespace]; shared == nil {
		if !f.makeRoom() {
			return nil, nil, errBusy
		}
		ctx, stop := context.WithCancel(f.ctx)
		shared = &sharedFeed{Feed: feed.Start(ctx, server, namespace), namespace: namespace, stop: stop, views: map[feed.Rights]arrangement{}}
		f.open[namespace] = shared
	}
	shared.readers++
	return shared, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		shared.readers--
		shared.leaves++
		leaves := shared.leaves
		time.AfterFunc(feedLinger, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			if shared.readers == 0 && shared.leaves == leaves && f.open[namespace] == shared {
				f.close(namespace)
			}
		})
	}, nil
}

// makeRoom closes an idle feed if there are too many, and reports whether another may start.
func (f *feeds) makeRoom() bool {
	for namespace, shared := range f.open {
		if len(f.open) >= maxFeeds && shared.readers == 0 {
			f.close(namespace)
		}
	}
	return len(f.open) < maxFeeds
}

func (f *feeds) close(namespace string) {
	f.open[namespace].stop()
	delete(f.open, namespace)
}

// read returns what the rights allow. It arranges each snapshot once, however many pages show it,
// and again when a heartbeat has run out.
func (s *sharedFeed) read(rights feed.Rights) (*fleet, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshot, changed := s.Read()
	if last := s.views[rights]; last.of != snapshot || !maps.Equal(last.fleet.ages, heartbeat.Read(last.fleet.Repos, time.Now())) {
		s.views[rights] = arrangement{of: snapshot, fleet: arrange(s.namespace, snapshot.For(rights), last.fleet)}
	}
	return s.views[rights].fleet, changed
}
