package agent

import (
	"context"
	"slices"
	"sync"
	"time"
)

// stall is how long a holder may wait on the network before its slot passes to the next in line.
const stall = time.Second

// slots bounds one kind of work over all repositories, which take turns.
type slots struct {
	mu   sync.Mutex
	free int
	// lines holds the tickets that wait, by repository. rota is the order in which those are served.
	lines map[string][]*ticket
	rota  []string
}

func newSlots(n int) *slots { return &slots{free: max(1, n), lines: map[string][]*ticket{}} }

// ticket is one worker's claim to a slot. Its methods are safe for concurrent use.
type ticket struct {
	slots *slots
	repo  string
	// admitted is called, and must not block, when a ticket that waited has got its slot.
	admitted func()
	// slots.mu guards these.
	held, waiting bool
}

// request reports whether the ticket has a slot. If not, it waits in line.
func (t *ticket) request() bool {
	s := t.slots
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case t.held || t.waiting:
	case s.free > 0:
		s.free--
		t.held = true
	default:
		if !slices.Contains(s.rota, t.repo) {
			s.rota = append(s.rota, t.repo)
		}
		s.lines[t.repo] = append(s.lines[t.repo], t)
		t.waiting = true
	}
	return t.held
}

// release gives up the ticket's slot, or its place in line.
func (t *ticket) release() {
	if next := t.slots.pass(t); next != nil {
		next.admitted()
	}
}

// pass returns the ticket that gets the slot of one which is released, or nil.
func (s *slots) pass(t *ticket) *ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.waiting {
		s.lines[t.repo] = slices.DeleteFunc(s.lines[t.repo], func(other *ticket) bool { return other == t })
		t.waiting = false
	}
	if !t.held {
		return nil
	}
	t.held = false
	for len(s.rota) > 0 {
		repo := s.rota[0]
		s.rota = s.rota[1:]
		line := s.lines[repo]
		if len(line) == 0 {
			delete(s.lines, repo)
			continue
		}
		s.lines[repo] = line[1:]
		s.rota = append(s.rota, repo)
		line[0].waiting = false
		line[0].held = true
		return line[0]
	}
	s.free++
	return nil
}

// lease is a slot that its holder waits for, and that it lets others have while it is stalled.
type lease struct {
	ticket
	ready signal

	mu sync.Mutex
	// calls counts the calls to the network that are under way.
	calls int
	timer *time.Timer
}

// acquire waits for a slot. The caller releases it, also after an error.
func (s *slots) acquire(ctx context.Context, repo string) (*lease, error) {
	l := &lease{ready: newSignal()}
	l.ticket = ticket{slots: s, repo: repo, admitted: l.ready.send}
	return l, l.wait(ctx)
}

func (l *lease) wait(ctx context.Context) error {
	for !l.request() {
		select {
		case <-l.ready:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// during runs a call to the network. If that stalls, the slot is given up until the last such call has ended.
func (l *lease) during(ctx context.Context, call func() error) error {
	l.mu.Lock()
	l.calls++
	if l.calls == 1 {
		l.timer = time.AfterFunc(stall, l.release)
	}
	l.mu.Unlock()

	err := call()

	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls--
	if l.calls > 0 || l.timer.Stop() || err != nil {
		return err
	}
	return l.wait(ctx)
}
