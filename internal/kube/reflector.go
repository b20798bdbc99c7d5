package kube

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// steadyWatch is how long a watch must last to count as having worked.
	steadyWatch = 10 * time.Second
	// longestGap is how long a copy is trusted without an open watch.
	longestGap = 10 * time.Second
	// silentTimeouts is how long a watch may be silent, in request timeouts. The server sends a bookmark
	// about once a minute, but promises none, so silence is no error.
	silentTimeouts = 4
)

var (
	// ErrGap is the one reason for a stale copy that can end without a new list.
	ErrGap        = errors.New("the watch has ended, and a new one is not open yet")
	errSilent     = errors.New("the watch has gone silent")
	errUnanswered = errors.New("the server does not answer")
	errClosed     = errors.New("the connection was closed, or timed out")
)

// Mirror is a copy of some objects, which a Reflector keeps current.
type Mirror interface {
	// List replaces the copy, and returns its resource version.
	List(ctx context.Context) (version string, err error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
	// Observe takes one event, which may be a bookmark.
	Observe(change watch.EventType, obj metav1.Object)
	// Explain adds to the failure of a watch what it is about.
	Explain(err error) error
	// SetStale says why the copy cannot be trusted, or with nil that a watch is open.
	SetStale(err error)
}

// Reflector lists and watches for a Mirror. Unlike client-go's, it says when the copy is stale.
type Reflector struct {
	Mirror Mirror
	// Timeout bounds the wait for a watch to open.
	Timeout time.Duration
	// WatchTime is how long the server is asked to keep each watch open.
	WatchTime time.Duration
	// RelistWithin makes a watch that ends sooner than this be followed by a new list.
	RelistWithin time.Duration
	// PollInterval, if set, is how often a kind is listed whose watch is answered with MethodNotAllowed.
	PollInterval time.Duration
	// Pause is the wait after several short watches or failures in a row, of which err may be the last.
	Pause func(failures int, err error) time.Duration

	version string
	// mu orders the calls of SetStale, and guards what they said last.
	mu              sync.Mutex
	watching, stale bool
}

// Run goes on from the outcome of a first list, until ctx ends.
func (r *Reflector) Run(ctx context.Context, version string, err error) {
	r.version = version
	// client-go retries by itself, and a request may hang, so an error can be long in coming.
	patience := min(longestGap, r.Timeout)
	gap := time.AfterFunc(patience, r.noteGap)
	defer gap.Stop()
	for failures := 0; ; {
		started, listed := time.Now(), err == nil
		if listed {
			err = r.follow(ctx, func() { gap.Reset(patience) })
		}
		if ctx.Err() != nil {
			return
		}
		if listed && r.PollInterval > 0 && apierrors.IsMethodNotSupported(err) {
			gap.Stop()
			r.setStale(nil)
			if Sleep(ctx, r.PollInterval) != nil {
				return
			}
			failures = 0
			r.version, err = r.Mirror.List(ctx)
			continue
		}
		if errors.Is(err, errSilent) { // The next watch may be as silent, so a list finds what was missed.
			r.version, err = r.Mirror.List(ctx)
			continue
		}
		if err != nil && !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
			r.setStale(err)
		}
		lasted, pause := time.Since(started), time.Duration(0)
		if lasted > steadyWatch {
			failures = 0
		} else {
			failures++
			pause = r.Pause(failures, err)
		}
		if seconds, asked := apierrors.SuggestsClientDelay(err); asked {
			pause = max(pause, time.Duration(seconds)*time.Second)
		}
		if Sleep(ctx, pause) != nil {
			return
		}
		if err != nil || lasted <= max(steadyWatch, r.RelistWithin) {
			r.version, err = r.Mirror.List(ctx)
		}
	}
}

// follow returns nil when the server ends the watch in the ordinary way. If the watch was open, it calls closing first.
func (r *Reflector) follow(ctx context.Context, closing func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(r.Timeout, cancel)
	defer silence.Stop()
	stream, err := r.Mirror.Watch(ctx, metav1.ListOptions{ResourceVersion: r.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(r.WatchTime.Seconds()))})
	if err == nil {
		defer stream.Stop()
	}
	switch _, open := stream.(*watch.StreamWatcher); {
	case !silence.Reset(silentTimeouts * r.Timeout):
		return r.Mirror.Explain(errUnanswered)
	case err != nil:
		return r.Mirror.Explain(err)
	case !open: // client-go makes an empty watch of these failures.
		return r.Mirror.Explain(errClosed)
	}
	r.setWatching(true)
	defer closing()
	defer r.setWatching(false)
	r.setStale(nil)
	for event := range stream.ResultChan() {
		if !silence.Reset(silentTimeouts * r.Timeout) {
			return errSilent
		}
		obj, ok := event.Object.(metav1.Object)
		if event.Type == watch.Error || !ok {
			return r.Mirror.Explain(apierrors.FromObject(event.Object))
		}
		r.version = obj.GetResourceVersion()
		r.Mirror.Observe(event.Type, obj)
	}
	if !silence.Stop() {
		return errSilent
	}
	return nil
}

func (r *Reflector) setWatching(watching bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watching = watching
}

func (r *Reflector) setStale(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stale = err != nil
	r.Mirror.SetStale(err)
}

// noteGap stops trusting the copy, unless a watch has been opened meanwhile.
func (r *Reflector) noteGap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.watching && !r.stale {
		r.stale = true
		r.Mirror.SetStale(r.Mirror.Explain(ErrGap))
	}
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
