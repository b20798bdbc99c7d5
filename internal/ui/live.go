package ui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/operate"
)

const (
	// firstWait is how long a page waits for its data before it says that it is loading.
	firstWait = 2 * time.Second
	// beat keeps proxies from closing a quiet stream, and lets the browser notice a dead one.
	beat = 10 * time.Second
	// streamTime ends a stream, so that the browser's next one has its session checked.
	streamTime = 5 * time.Minute
	// starting is how long after an outage the API server may still refuse good tokens.
	starting = 30 * time.Second
)

// view makes a page of what the visitor may see.
type view func(ctx context.Context, v *visit, f *fleet) (page, error)

// follower renders one view again and again.
type follower struct {
	*visit

	server *server
	view   view
	feed   *sharedFeed
	leave  func()
}

// render returns the page, and a channel that is closed when it may have changed.
func (f *follower) render(ctx context.Context) (p page, changed <-chan struct{}, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	rights, err := f.rights(ctx)
	switch {
	case err != nil && f.feed != nil:
		_, changed = f.feed.Read() // The feed notices when the API server is back.
		return p, changed, err
	case err != nil:
		return p, nil, err
	case !rights.Repos:
		f.part()
		return noAccessPage(f.visit), nil, nil
	}
	if err := f.join(); err != nil {
		return p, nil, err
	}
	patience := time.After(firstWait)
	all, changed := f.feed.read(rights)
	for (all.Loading || all.LoadingRows && !f.showsSums(all)) && all.Err == nil {
		select {
		case <-changed:
			all, changed = f.feed.read(rights)
		case <-patience:
			return loadingPage(f.namespace), changed, nil
		}
	}
	switch {
	case apierrors.IsUnauthorized(all.Err):
		// The refused credentials are the server's own. Only a fresh refusal of the visitor's ends the session.
		f.reviewed = time.Time{}
		if _, err := f.rights(ctx); err != nil {
			return p, changed, err
		}
		return problemPage(http.StatusBadGateway, "The API server refuses this server’s credentials",
			"No state is shown, because it could be out of date. This page comes back by itself; if it does not, check the server’s log.", ""), changed, nil
	case all.Err != nil:
		return p, changed, all.Err
	case slices.Contains(all.Refused, "gitrepos"):
		return unservedPage(f.namespace), changed, nil
	}
	p, err = f.view(ctx, f.visit, all)
	p.body = withAgeNotes(all, p.body)
	return p, changed, err
}

// join starts to follow the namespace's feed, unless the follower already does.
func (f *follower) join() error {
	if f.feed != nil {
		return nil
	}
	reader, err := f.server.reader()
	if err != nil {
		return err
	}
	f.feed, f.leave, err = f.server.feeds.join(f.namespace, reader)
	return err
}

// part stops following the feed.
func (f *follower) part() {
	if f.feed != nil {
		f.leave()
		f.feed = nil
	}
}

// showsSums reports whether the page is a large fleet's overview, which need not wait for the deployments.
func (f *follower) showsSums(all *fleet) bool {
	return f.request.URL.Path == namespacePath(f.namespace) && all.states.total() > manyDeployments
}

// live serves a view as a page, and at the same address as a stream of its later versions.
func (s *server) live(view view) http.Handler {
	return s.signedIn(func(w http.ResponseWriter, v *visit) {
		f := &follower{visit: v, server: s, view: view}
		defer f.part()
		if wantsStream(v.request) {
			s.stream(w, f)
			return
		}
		p, _, err := f.render(v.request.Context())
		if apierrors.IsUnauthorized(err) && !s.local {
			s.turnAway(w, v.request)
			return
		} else if err != nil {
			p = errorPage(v, err)
		}
		if done, err := unseal[operate.Result](s.cookies, v.request, "done"); err == nil {
			v.done = &done
			s.cookies.remove(w, v.request, "done")
		}
		p.live = true
		s.show(w, v, p)
	})
}

func (s *server) stream(w http.ResponseWriter, f *follower) {
	if !s.streams.TryAcquire(1) {
		http.Error(w, errBusy.Error(), http.StatusServiceUnavailable)
		return
	}
	defer s.streams.Release(1)
	ctx, out := f.request.Context(), openStream(w)
	var away time.Time
	for last, ends := "", time.Now().Add(streamTime); time.Now().Before(ends); {
		started := time.Now()
		if !s.local {
			if _, err := unseal[session](s.cookies, f.request, "session"); errors.Is(err, errNoCookie) {
				_ = out.send("reload", "") // The session has ended, and the stream with it.
				return
			}
		}
		p, changed, err := f.render(ctx)
		switch refused := apierrors.IsUnauthorized(err); {
		case refused && time.Since(away) < starting:
			p = loadingPage(f.namespace)
		case refused && !s.local:
			_ = out.send("reload", "") // The stream ends either way.
			return
		case err != nil:
			if p = errorPage(f.visit, err); p.status == http.StatusBadGateway {
				away = time.Now()
			}
		}
		var html strings.Builder
		if content(p).Render(ctx, &html) != nil {
			return
		}
		event, data := "beat", ""
		if html.String() != last {
			event, data, last = "page", html.String(), html.String()
		}
		// The pause gathers changes, and keeps a large fleet's page from taking the processor.
		if out.send(event, data) != nil || kube.Sleep(ctx, min(max(250*time.Millisecond, 5*time.Since(started)), 2*time.Second)) != nil {
			return
		}
		select {
		case <-changed:
		case <-time.After(beat):
		case <-ctx.Done():
			return
		}
	}
	_ = out.send("renew", "") // The stream ends either way.
}

func wantsStream(r *http.Request) bool { return r.Header.Get("Accept") == "text/event-stream" }

// eventStream writes server-sent events.
type eventStream struct{ w http.ResponseWriter }

func openStream(w http.ResponseWriter) eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no") // nginx would otherwise hold events back.
	return eventStream{w}
}

// send writes data as a JSON string, so that no line break in it can start another event.
func (s eventStream) send(event, data string) error {
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(time.Minute)) // Not every server has deadlines.
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(data); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(s.w, "event: %s\ndata: %s\n", event, text.String()); err != nil {
		return err
	}
	return control.Flush()
}
