//go:build bench

package cluster

import (
	"fmt"
	"slices"

	"github.com/plumbline-gitops/plumbline/bench/figures"
)

// row is one figure of a result. Counts have no unit, and get no ratio.
type row struct {
	title, unit string
	of          func(result) figures.Sample
}

var rows = []row{
	{"First sync, time", "s", func(r result) figures.Sample { return r.firstSync.seconds }},
	{"First sync, the agent's processor time", "s", func(r result) figures.Sample { return r.processorSeconds }},
	{"First sync, requests", "", func(r result) figures.Sample { return r.firstSync.requests }},
	{"One object changed, time", "ms", func(r result) figures.Sample { return r.change.seconds }},
	{"One object changed, requests", "", func(r result) figures.Sample { return r.change.requests }},
	{"Checking everything again, requests", "", func(r result) figures.Sample { return r.recheck.requests }},
	{"Restart, time", "s", func(r result) figures.Sample { return r.restart.seconds }},
	{"Restart, requests", "", func(r result) figures.Sample { return r.restart.requests }},
	{"Restart, writes", "", func(r result) figures.Sample { return r.restart.writes }},
	{"Hand edit to Modified", "ms", func(r result) figures.Sample { return r.handEdit.seconds }},
	{"Peak memory", "MiB", func(r result) figures.Sample { return r.peakMiB }},
}

// table has a column for each result, with ratios of medians to yardstick if that is not nil.
func table(titles []string, yardstick *result, results ...result) [][]string {
	lines := [][]string{append([]string{""}, titles...)}
	for _, row := range rows {
		line := []string{row.title}
		for _, r := range results {
			line = append(line, row.cell(r, yardstick))
		}
		if slices.ContainsFunc(line[1:], func(cell string) bool { return cell != "" }) {
			lines = append(lines, line)
		}
	}
	return lines
}

func (row row) cell(r result, yardstick *result) string {
	sample, verb := row.of(r), "%.0f"
	shown := slices.Clone(sample)
	switch row.unit {
	case "s":
		verb = "%.1f"
	case "ms":
		for i := range shown {
			shown[i] *= 1000
		}
	}
	text := shown.Format(verb, row.unit)
	if yardstick == nil || row.unit == "" || len(sample) == 0 || len(row.of(*yardstick)) == 0 || slices.Equal(sample, row.of(*yardstick)) {
		return text
	}
	return fmt.Sprintf("%s, **%.3gx**", text, sample.Median()/row.of(*yardstick).Median())
}
