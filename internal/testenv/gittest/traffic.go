package gittest

import (
	"bytes"
	"context"
	"io"
	"sync"
)

// Counts is what a server has seen since it started or was last reset.
type Counts struct {
	// Listings counts ref listings, and Fetches requests for a pack.
	Listings, Fetches int
	// WithCredentials counts requests that carried any, right or wrong.
	WithCredentials int
	// BytesSent counts git's output.
	BytesSent int
}

// Traffic counts a server's work and injects faults into its answers.
type Traffic struct {
	mu     sync.Mutex
	counts Counts
	fault  *fault
}

type faultKind int

const (
	cutting faultKind = iota
	hanging
	garbling
)

type fault struct {
	after   int
	kind    faultKind
	reached chan struct{}
	once    sync.Once
}

// Counts returns the counts so far.
func (t *Traffic) Counts() Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts
}

// Reset zeroes the counts, and lifts any fault for new requests.
func (t *Traffic) Reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts, t.fault = Counts{}, nil
}

// HangAfter makes each answer stall after n bytes, until the client leaves.
// The channel is closed when the first one does.
func (t *Traffic) HangAfter(n int) <-chan struct{} { return t.inject(n, hanging) }

// CutAfter makes each answer end after n bytes.
func (t *Traffic) CutAfter(n int) { t.inject(n, cutting) }

// GarbleAfter changes the byte of each answer that follows the first n.
func (t *Traffic) GarbleAfter(n int) { t.inject(n, garbling) }

func (t *Traffic) inject(after int, kind faultKind) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.fault = &fault{after: after, kind: kind, reached: make(chan struct{})}
	return t.fault.reached
}

func (t *Traffic) count(change func(*Counts)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.counts)
}

// answer wraps the output of one request. It calls cut to end it early.
func (t *Traffic) answer(ctx context.Context, out io.Writer, cut func()) io.Writer {
	t.mu.Lock()
	f := t.fault
	t.mu.Unlock()
	sent := 0
	return writerFunc(func(p []byte) (int, error) {
		allowed := len(p)
		switch {
		case f == nil:
		case f.kind != garbling:
			allowed = min(allowed, f.after-sent)
		case sent <= f.after && f.after < sent+len(p):
			p = bytes.Clone(p)
			p[f.after-sent] ^= 0xff
		}
		t.count(func(c *Counts) { c.BytesSent += allowed })
		sent += allowed
		n, err := out.Write(p[:allowed])
		if err != nil || allowed == len(p) {
			return n, err
		}
		f.once.Do(func() { close(f.reached) })
		if f.kind == hanging {
			<-ctx.Done()
		}
		cut()
		return n, io.ErrClosedPipe
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
