// Package figures is what the benchmarks share: samples, tables and a process's memory.
package figures

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// Sample holds one figure from each run.
type Sample []float64

// Median returns the middle figure, or 0 for an empty sample.
func (s Sample) Median() float64 {
	if len(s) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// Format returns the median, and the lowest and highest figure if they print differently.
// verb formats one figure, as "%.2f" does.
func (s Sample) Format(verb, unit string) string {
	if len(s) == 0 {
		return ""
	}
	text := strings.TrimSpace(fmt.Sprintf(verb, s.Median()) + " " + unit)
	if low, high := fmt.Sprintf(verb, slices.Min(s)), fmt.Sprintf(verb, slices.Max(s)); low != high {
		text += " (" + low + " to " + high + ")"
	}
	return text
}

// Table writes a Markdown table under a heading. The first row names the columns.
func Table(w io.Writer, heading string, rows ...[]string) error {
	var b strings.Builder
	fmt.Fprintf(&b, "\n### %s\n\n", heading)
	for i, row := range rows {
		fmt.Fprintf(&b, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&b, "|%s\n", strings.Repeat("---|", len(row)))
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

// PeakMiB returns the most resident memory that a running process has had.
func PeakMiB(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("process %d has no peak memory: %w", pid, err)
	}
	return kib / 1024, nil
}
