package metrics

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// These alone name clusters and users. Their series follow what operators have asked for, and not the size of the fleet.
var (
	holdLabels = []string{"kind", "name", "cluster", "by", "reason"}
	pausedAt   = prometheus.NewDesc("plumbline_paused_timestamp_seconds", "When a pause that is in force began, or 0 if that is unknown.", holdLabels, nil)
	pauseEnd   = prometheus.NewDesc("plumbline_pause_end_timestamp_seconds", "When a pause ends by itself.", holdLabels, nil)
	rollbackAt = prometheus.NewDesc("plumbline_rollback_timestamp_seconds", "When a rollback that is in force began, or 0 if that is unknown.",
		slices.Concat(holdLabels, []string{"from", "to"}), nil)
)

// holds collects the pauses and rollbacks of its sources.
type holds struct{ sources sync.Map }

// ShowHolds makes read the source of one owner's pauses and rollbacks. The owner is a repository, or empty for a hub. Nil removes it.
func (s *Set) ShowHolds(owner string, read func() []api.Hold) {
	if read == nil {
		s.holds.sources.Delete(owner)
	} else {
		s.holds.sources.Store(owner, read)
	}
}

// Describe implements prometheus.Collector.
func (*holds) Describe(out chan<- *prometheus.Desc) {
	out <- pausedAt
	out <- pauseEnd
	out <- rollbackAt
}

// Collect implements prometheus.Collector.
func (h *holds) Collect(out chan<- prometheus.Metric) {
	seen := map[[4]string]bool{} // A request that a user lists twice must not fail the whole scrape.
	for _, read := range h.sources.Range {
		for _, hold := range read.(func() []api.Hold)() {
			if id := [...]string{hold.Kind, hold.Name, hold.Cluster, string(hold.Action)}; !seen[id] {
				seen[id] = true
				collectHold(out, hold)
			}
		}
	}
}

func collectHold(out chan<- prometheus.Metric, h api.Hold) {
	if h.Automatic {
		h.By = "autoRollback"
	}
	gauge := func(desc *prometheus.Desc, seconds int64, more ...string) {
		labels := append([]string{h.Kind, h.Name, h.Cluster, redact.Printable(h.By), redact.Printable(h.Reason)}, more...)
		metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, float64(max(seconds, 0)), labels...)
		if err != nil {
			metric = prometheus.NewInvalidMetric(desc, err)
		}
		out <- metric
	}
	if h.Action == api.ActionRollback {
		gauge(rollbackAt, h.At.Unix(), h.Rollback.From, h.Rollback.To)
		return
	}
	gauge(pausedAt, h.At.Unix())
	if h.Until != nil {
		gauge(pauseEnd, h.Until.Unix())
	}
}
