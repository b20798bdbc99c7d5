package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumbline-gitops/plumbline/internal/history"
)

const (
	// excerptRows is how many rows the page of a cluster, a bundle or a repository shows.
	excerptRows = 10
	// excerptDrift is how many of those may be about drift, so that it does not hide the deployments.
	excerptDrift = 4
	// rowGap is the longest time between two clusters' entries that share a row.
	rowGap = time.Hour
)

// historyRow is one entry, or the newest of those that say the same about several clusters.
type historyRow struct {
	history.Entry

	clusters []string
	oldest   time.Time
}

func rowOf(e history.Entry) historyRow {
	return historyRow{Entry: e, clusters: []string{e.Cluster}, oldest: e.Time.Time}
}

// rowsOf gives each entry a row of its own.
func rowsOf(entries []history.Entry) []historyRow {
	rows := make([]historyRow, len(entries))
	for i, e := range entries {
		rows[i] = rowOf(e)
	}
	return rows
}

// takes reports whether an older entry says the same about another cluster.
func (r historyRow) takes(e history.Entry) bool {
	return r.Event == e.Event && r.Repo == e.Repo && r.Bundle == e.Bundle && r.Who() == e.Who() && r.Detail() == e.Detail() &&
		r.MoreObjects == e.MoreObjects && slices.Equal(r.Objects, e.Objects) &&
		r.Cluster != "" && e.Cluster != "" && r.oldest.Sub(e.Time.Time) <= rowGap && !slices.Contains(r.clusters, e.Cluster)
}

func (r historyRow) where() string {
	const named = 3
	clusters := strings.Join(slices.Sorted(slices.Values(r.clusters))[:min(len(r.clusters), named)], ", ")
	if more := len(r.clusters) - named; more > 0 {
		clusters += fmt.Sprintf(" and %d more", more)
	}
	return cmp.Or(r.Target(), "all bundles") + " on " + cmp.Or(clusters, "all clusters")
}

// excerpt returns the newest rows about deletions, or else about everything else. A rollout to many clusters is one row.
func (t timeline) excerpt(deletions bool) (rows []historyRow) {
	drift := 0
	for _, e := range t.Entries {
		if (e.Topic() == history.Deletions) != deletions {
			continue
		}
		switch i := slices.IndexFunc(rows, func(r historyRow) bool { return r.takes(e) }); {
		case i >= 0:
			rows[i].clusters = append(rows[i].clusters, e.Cluster)
			rows[i].oldest = e.Time.Time
		case len(rows) == excerptRows:
		case e.Topic() != history.Drift:
			rows = append(rows, rowOf(e))
		case drift < excerptDrift:
			drift++
			rows = append(rows, rowOf(e))
		}
	}
	return rows
}
