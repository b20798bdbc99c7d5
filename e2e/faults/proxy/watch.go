package proxy

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime"
)

// DropWatches breaks the open watches that match, or all of them for nil. It returns how many there were.
func (p *Proxy) DropWatches(match func(Request) bool) int {
	return p.eachWatch(match, func(w *watch) { w.end(errors.New("dropped")) })
}

// StallWatches leaves the open watches that match open, but lets nothing more through, not even
// the server's end of the stream. They can still be dropped or expired. It returns how many there were.
func (p *Proxy) StallWatches(match func(Request) bool) int {
	return p.eachWatch(match, func(w *watch) { w.stalled.Store(true) })
}

// ExpireWatches ends the open watches that match with the event that says that their resource
// version is too old (410). It returns how many there were.
func (p *Proxy) ExpireWatches(match func(Request) bool) int {
	return p.eachWatch(match, func(w *watch) {
		event, _ := json.Marshal(map[string]any{"type": "ERROR", "object": failure(http.StatusGone, "too old resource version")})
		w.writing.Lock()
		defer w.writing.Unlock()
		_, _ = w.out.Write(append(event, '\n')) // the client may be gone
		w.end(nil)
	})
}

// Watches counts the open watches that match, or all of them for nil. Stalled ones are open.
func (p *Proxy) Watches(match func(Request) bool) int { return p.eachWatch(match, func(*watch) {}) }

func (p *Proxy) eachWatch(match func(Request) bool, act func(*watch)) int {
	var found []*watch
	p.mu.Lock()
	for w := range p.watches {
		if match == nil || match(w.request) {
			found = append(found, w)
		}
	}
	p.mu.Unlock()
	for _, w := range found {
		act(w)
	}
	return len(found)
}

// watch passes a stream on event by event, so that it can be interrupted between two.
type watch struct {
	request Request
	out     *io.PipeWriter
	writing sync.Mutex
	stalled atomic.Bool
	forget  func()
}

func (w *watch) end(err error) {
	w.forget()
	_ = w.out.CloseWithError(err) // always nil
}

func (w *watch) relay(events io.ReadCloser) {
	defer func() { _ = events.Close() }()
	lines := bufio.NewReader(events)
	for {
		line, err := lines.ReadBytes('\n')
		if w.stalled.Load() {
			return
		}
		if err != nil {
			w.end(err)
			return
		}
		w.writing.Lock()
		_, _ = w.out.Write(line) // if the client is gone, the next read fails
		w.writing.Unlock()
	}
}

func (p *Proxy) stream(c *Call) {
	// In JSON each event is one line.
	c.HTTP.Header.Set("Accept", strings.ReplaceAll(c.HTTP.Header.Get("Accept"), runtime.ContentTypeProtobuf, runtime.ContentTypeJSON))
	in, out := io.Pipe()
	w := &watch{request: c.Request, out: out}
	w.forget = func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, w)
	}
	go func() {
		<-c.HTTP.Context().Done()
		w.end(c.HTTP.Context().Err())
	}()
	defer w.forget()
	upstream := *p.upstream
	upstream.ModifyResponse = func(response *http.Response) error {
		if response.StatusCode == http.StatusOK {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.watches[w] = struct{}{}
			go w.relay(response.Body)
			response.Body = in
		}
		return nil
	}
	upstream.ServeHTTP(c.writer, c.HTTP)
}
