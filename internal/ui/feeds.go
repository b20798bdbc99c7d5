package ui

import (
	"context"
	"errors"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline-gitops/plumbline/internal/ui/feed"
)

const (
	maxFeeds, maxFeedsOfUser = 128, 8
	// feedLinger keeps the watches open from one page to the next.
	feedLinger = 30 * time.Second
)

var errBusy = errors.New("too many pages are open")

// feeds shares watches between the pages that one token has open in one namespace, and never between tokens.
type feeds struct {
	ctx  context.Context
	mu   sync.Mutex
	open map[feedKey]*sharedFeed
}

type feedKey struct {
	session
	namespace string
}

type sharedFeed struct {
	*feed.Feed
	stop    context.CancelFunc
	readers int
	// leaves counts departures, so that a timer can tell whether anybody has come since it was set.
	leaves int

	mu       sync.Mutex
	snapshot *feed.Snapshot
	fleet    *fleet
}

func newFeeds(ctx context.Context) *feeds { return &feeds{ctx: ctx, open: map[feedKey]*sharedFeed{}} }

// join returns the key's feed, which runs until a while after the last reader has called leave.
func (f *feeds) join(key feedKey, c client.WithWatch) (shared *sharedFeed, leave func(), err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if shared = f.open[key]; shared == nil {
		if !f.makeRoom(maxFeedsOfUser, func(k feedKey) bool { return k.User == key.User }) || !f.makeRoom(maxFeeds, func(feedKey) bool { return true }) {
			return nil, nil, errBusy
		}
		ctx, stop := context.WithCancel(f.ctx)
		shared = &sharedFeed{Feed: feed.Start(ctx, c, key.namespace), stop: stop}
		f.open[key] = shared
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
			if shared.readers == 0 && shared.leaves == leaves && f.open[key] == shared {
				f.close(key)
			}
		})
	}, nil
}

// makeRoom closes idle feeds until fewer than limit match, and reports whether that worked.
func (f *feeds) makeRoom(limit int, match func(feedKey) bool) bool {
	var count int
	var idle []feedKey
	for key, shared := range f.open {
		if !match(key) {
			continue
		}
		if count++; shared.readers == 0 {
			idle = append(idle, key)
		}
	}
	for ; count >= limit && len(idle) > 0; count, idle = count-1, idle[1:] {
		f.close(idle[0])
	}
	return count < limit
}

func (f *feeds) close(key feedKey) {
	f.open[key].stop()
	delete(f.open, key)
}

// read arranges each snapshot once, however many pages show it.
func (s *sharedFeed) read(namespace string) (*fleet, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	snapshot, changed := s.Read()
	if snapshot != s.snapshot {
		s.snapshot, s.fleet = snapshot, arrange(namespace, snapshot, s.fleet)
	}
	return s.fleet, changed
}
