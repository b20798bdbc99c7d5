// Package metrics holds what the agent and the hub show to Prometheus. Except for pauses and rollbacks, no label
// holds the name of an object or a cluster, so the number of series follows the number of bundles alone.
package metrics

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/plumbline-gitops/plumbline/internal/version"
)

// Set is the metrics of one process. It is safe for concurrent use.
type Set struct {
	*prometheus.Registry

	requests, fetches, fetchErrors, corrections *prometheus.CounterVec
	lastFetch, states, busy, retrying           *prometheus.GaugeVec
	drifted, unapplied                          *prometheus.GaugeVec
	applies                                     *prometheus.HistogramVec
	holds                                       holds
}

// New returns an empty set.
func New() *Set {
	s := &Set{Registry: prometheus.NewRegistry()}
	s.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.MustRegister(&s.holds)
	auto := promauto.With(s.Registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return auto.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	gauge("plumbline_build_info", "Always 1.", "version").WithLabelValues(version.String()).Set(1)
	s.requests = counter("plumbline_api_requests_total", "Requests to this process's own API server.", "verb", "code")
	s.lastFetch = gauge("plumbline_repo_last_fetch_timestamp_seconds", "When the repository was last read without error.", "repo")
	s.fetches = counter("plumbline_repo_fetches_total", "Polls that have ended, with or without an error.", "repo")
	s.fetchErrors = counter("plumbline_repo_fetch_errors_total", "Polls that failed.", "repo")
	s.states = gauge("plumbline_bundle_state", "1 for the state that a bundle is in.", "repo", "bundle", "state")
	s.drifted = gauge("plumbline_bundle_drifted", "1 while a bundle has drift, whatever its state.", "repo", "bundle")
	s.unapplied = gauge("plumbline_bundle_unapplied", "1 for the reason why what is wanted of a bundle has not been applied.", "repo", "bundle", "reason")
	s.busy = gauge("plumbline_repo_busy_bundles", "Bundles that are being reconciled, or are queued for it.", "repo")
	s.retrying = gauge("plumbline_bundle_retrying", "1 while a bundle has a retry scheduled.", "repo", "bundle")
	s.corrections = counter("plumbline_drift_corrections_total", "Objects whose drift was undone.", "repo")
	s.applies = auto.NewHistogramVec(prometheus.HistogramOpts{
		Name: "plumbline_apply_duration_seconds", Help: "Time of one attempt to apply a bundle, without waiting for hooks.",
		Buckets: prometheus.ExponentialBuckets(0.025, 2.5, 10),
	}, []string{"repo", "result"})
	return s
}

// Handler serves the metrics.
func (s *Set) Handler() http.Handler { return promhttp.HandlerFor(s.Registry, promhttp.HandlerOpts{}) }

// Fetched notes the outcome of a poll.
func (s *Set) Fetched(repo string, err error) {
	if failures := s.fetchErrors.WithLabelValues(repo); err != nil {
		failures.Inc()
	} else {
		s.lastFetch.WithLabelValues(repo).SetToCurrentTime()
	}
	s.fetches.WithLabelValues(repo).Inc()
}

// AddBusy changes the number of a repository's bundles that have work to do.
func (s *Set) AddBusy(repo string, bundles int) {
	s.busy.WithLabelValues(repo).Add(float64(bundles))
}

// SetRetrying notes whether a bundle has a retry scheduled. One that has none has no series.
func (s *Set) SetRetrying(repo, bundle string, retrying bool) {
	if retrying {
		s.retrying.WithLabelValues(repo, bundle).Set(1)
	} else {
		s.retrying.DeleteLabelValues(repo, bundle)
	}
}

// SetDrifted notes whether a bundle has drift. One that has none has no series.
func (s *Set) SetDrifted(repo, bundle string, drifted bool) {
	if drifted {
		s.drifted.WithLabelValues(repo, bundle).Set(1)
	} else {
		s.drifted.DeleteLabelValues(repo, bundle)
	}
}

// MoveReason notes that the reason why a bundle is not applied has changed. "" stands for none.
func (s *Set) MoveReason(repo, bundle, from, to string) { move(s.unapplied, repo, bundle, from, to) }

// Applied notes an attempt to apply a bundle.
func (s *Set) Applied(repo string, took time.Duration, failed bool) {
	result := "success"
	if failed {
		result = "error"
	}
	s.applies.WithLabelValues(repo, result).Observe(took.Seconds())
}

// Corrected counts objects whose drift was undone.
func (s *Set) Corrected(repo string, objects int) {
	s.corrections.WithLabelValues(repo).Add(float64(objects))
}

// MoveState notes that a bundle has gone from one state to another. "" stands for none.
func (s *Set) MoveState(repo, bundle, from, to string) { move(s.states, repo, bundle, from, to) }

func move(gauge *prometheus.GaugeVec, repo, bundle, from, to string) {
	if to != "" {
		gauge.WithLabelValues(repo, bundle, to).Set(1)
	}
	if from != to {
		gauge.DeleteLabelValues(repo, bundle, from)
	}
}

// Forget drops the series of a repository that is no longer served.
func (s *Set) Forget(repo string) {
	s.ShowHolds(repo, nil)
	for _, vector := range []*prometheus.MetricVec{
		s.lastFetch.MetricVec, s.fetches.MetricVec, s.fetchErrors.MetricVec, s.states.MetricVec,
		s.busy.MetricVec, s.retrying.MetricVec, s.corrections.MetricVec, s.applies.MetricVec,
		s.drifted.MetricVec, s.unapplied.MetricVec,
	} {
		vector.DeletePartialMatch(prometheus.Labels{"repo": repo})
	}
}

// WatchHub adds the gauge that says whether an agent is in touch with its hub.
func (s *Set) WatchHub(connected func() bool) {
	promauto.With(s.Registry).NewGaugeFunc(prometheus.GaugeOpts{Name: "plumbline_hub_connected", Help: "1 while the hub answers the agent's heartbeats."}, func() float64 {
		if connected() {
			return 1
		}
		return 0
	})
}

// CountRequests wraps a client's transport.
func (s *Set) CountRequests(next http.RoundTripper) http.RoundTripper {
	return counting{s.requests, next}
}

type counting struct {
	requests *prometheus.CounterVec
	next     http.RoundTripper
}

func (c counting) RoundTrip(r *http.Request) (*http.Response, error) {
	verb, code := strings.ToLower(r.Method), "error"
	if query := r.URL.Query(); query.Get("watch") == "true" {
		verb = "watch"
	} else if query.Has("dryRun") {
		verb = "dry-run"
	}
	response, err := c.next.RoundTrip(r)
	if err == nil {
		code = strconv.Itoa(response.StatusCode)
	}
	c.requests.WithLabelValues(verb, code).Inc()
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport to cancel requests and close connections.
func (c counting) WrappedRoundTripper() http.RoundTripper { return c.next }
