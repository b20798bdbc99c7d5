// Package server tests the agent against an API server that refuses, hangs, loses watches or
// restarts. The verdict is right or unknown, nothing is deleted by accident, and the agent
// recovers without a restart.
package server

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

const (
	sharedGroup = "shared.test"
	// casesAtOnce hides the time that each spends waiting.
	casesAtOnce = 10
)

// sample is what is played by default.
var sample = []string{"reads-500", "dry-runs-cut", "writes-429", "watches-muted", "rights-withdrawn", "definition-deleted", "overtaken-by-manager", "overtaken-by-autoscaler"}

type testCase struct {
	name string
	play func(*site)
}

func TestServer(t *testing.T) {
	cluster := harness.StartCluster(t, controlplane.Options{})
	cluster.Apply(t, definition(sharedGroup))
	cluster.MustKubectl(t, "apply", "--server-side", "--filename=../../../internal/crds")
	cluster.MustKubectl(t, "wait", "--for=condition=Established", "--timeout=2m", "customresourcedefinitions", "--all")

	var played atomic.Int32
	run := func(c testCase) {
		if harness.Thorough() || slices.Contains(sample, c.name) {
			t.Run(c.name, func(t *testing.T) {
				played.Add(1)
				c.play(newSite(t, cluster))
			})
		}
	}
	cases := append(badAnswers(),
		testCase{"watches-dropped", watchesDropped}, testCase{"watches-expired", watchesExpired}, testCase{"watches-stalled", watchesStalled},
		testCase{"watches-muted", watchesMuted}, testCase{"connections-closed", connectionsClosed}, testCase{"webhook-down", webhookDown},
		testCase{"rights-withdrawn", rightsWithdrawn}, testCase{"policy-forbids", policyForbids}, testCase{"definition-deleted", definitionDeleted},
		testCase{"overtaken-by-manager", overtakenByManager}, testCase{"overtaken-by-autoscaler", overtakenByAutoscaler},
	)
	places := make(chan struct{}, casesAtOnce)
	var running sync.WaitGroup
	for _, c := range cases {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			run(c)
		})
	}
	running.Wait()
	run(testCase{"restart", restart}) // It would disturb the others.
	t.Logf("played %d of %d faults", played.Load(), len(cases)+1)
}

// traffic is a class of requests.
type traffic struct {
	name  string
	match func(proxy.Request) bool
	// rewatch is set when the agent sends such requests only after it has lost its watches.
	rewatch, mute, writes bool
}

func isStatus(r proxy.Request) bool { return r.Group == "plumbline.dev" }
func isRecord(r proxy.Request) bool { return r.Resource == "secrets" }

var traffics = []traffic{
	{name: "reads", rewatch: true, match: func(r proxy.Request) bool { return r.Verb == "get" || r.Verb == "list" }},
	{name: "watches", rewatch: true, match: proxy.Request.Watch},
	{name: "discovery", match: func(r proxy.Request) bool { return r.Resource == "" }},
	{name: "schemas", match: func(r proxy.Request) bool { return strings.HasPrefix(r.Path, "/openapi/") }},
	{name: "dry-runs", match: func(r proxy.Request) bool { return r.DryRun }},
	{name: "writes", writes: true, match: func(r proxy.Request) bool { return r.Writes() && r.Resource == "configmaps" }},
	{name: "deletes", writes: true, match: func(r proxy.Request) bool { return r.Verb == "delete" }},
	{name: "records", writes: true, match: func(r proxy.Request) bool { return r.Writes() && isRecord(r) }},
	{name: "statuses", writes: true, mute: true, match: func(r proxy.Request) bool { return r.Writes() && isStatus(r) }},
	{name: "everything", rewatch: true, mute: true, match: func(proxy.Request) bool { return true }},
}

// answer is a way to fail a request.
type answer struct {
	name string
	give func(*proxy.Call)
}

func refusal(name string, code int) answer {
	return answer{name, func(c *proxy.Call) { c.Refuse(code, "the test refuses this request") }}
}

var (
	tooMany = refusal("429", http.StatusTooManyRequests)
	answers = []answer{
		tooMany, refusal("500", http.StatusInternalServerError), refusal("403", http.StatusForbidden),
		{"hang", func(c *proxy.Call) { c.Hang(nil) }}, {"cut", (*proxy.Call).Cut},
	}
	lost = answer{"lost", func(c *proxy.Call) {
		c.Forward()
		c.Cut()
	}}
)

// badAnswers gives each class of requests each answer. A write may also succeed and lose its answer.
func badAnswers() (cases []testCase) {
	for _, class := range traffics {
		all := answers
		if class.writes {
			all = append(slices.Clip(all), lost)
		}
		for _, a := range all {
			cases = append(cases, testCase{class.name + "-" + a.name, func(s *site) { answerBadly(s, class, a) }})
		}
	}
	return cases
}

func answerBadly(s *site, class traffic, a answer) {
	var failed meter
	s.endure(fault{
		begin: func() {
			s.proxy.Intercept(func(c *proxy.Call) {
				if class.match(c.Request) {
					failed.note(c.String() + " " + c.HTTP.URL.Query().Get("fieldSelector") + c.HTTP.URL.Query().Get("labelSelector"))
					a.give(c)
				}
			})
			if class.rewatch {
				s.proxy.ExpireWatches(nil)
			}
		},
		felt: failed.any, mute: class.mute,
		end: func() { s.proxy.Intercept(nil) },
	})
	if a.name == tooMany.name {
		failed.atMost(s, 1) // Retry-After asks for a second.
	} else {
		failed.atMost(s, 2)
	}
}

// meter notes when each request failed.
type meter struct {
	mu    sync.Mutex
	times map[string][]time.Time
}

func (m *meter) note(request string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.times == nil {
		m.times = map[string][]time.Time{}
	}
	m.times[request] = append(m.times[request], time.Now())
}

func (m *meter) any() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.times) == 0 {
		return errors.New("the fault has hit no request")
	}
	return nil
}

// atMost fails the test if a request was repeated more often than that in a second. Each of the
// four bundles may have its own reason to send it, for the hand edits and again for the commit.
func (m *meter) atMost(s *site, perSecond float64) {
	const reasons = 8
	m.mu.Lock()
	defer m.mu.Unlock()
	for request, times := range m.times {
		senders := 1.0
		if strings.HasPrefix(request, "list secrets") || strings.HasPrefix(request, "create events") { // These look the same for all bundles.
			senders = 4
		}
		if span := times[len(times)-1].Sub(times[0]); float64(len(times)) > reasons+senders*perSecond*span.Seconds() {
			s.Errorf("the agent sent %s %d times in %s", request, len(times), span)
		}
	}
}
