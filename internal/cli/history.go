package cli

import (
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/plumbline-gitops/plumbline/internal/history"
)

// historyFlags holds the flags of 'plumbline history' that a history.Filter cannot take as they are.
type historyFlags struct {
	history.Filter
	since, until, on string
	topics           []string
}

func newHistoryCommand() *cobra.Command {
	var (
		c      connection
		flags  historyFlags
		output format
	)
	cmd := &cobra.Command{
		Use:   "history [BUNDLE | repo/NAME]",
		Short: "Show what was deployed, deleted, edited, paused and rolled back, and by whom",
		Long: `Show what was deployed, deleted, edited, paused and rolled back, and by whom, newest first.

A time is a date (2026-03-17), a date and a time (2026-03-17 14:30, or RFC 3339), today, yesterday,
a weekday for the last such day, or an age such as 90m or 7d. Times are local unless they name a zone.
With a time, the command also lists what was running when that period began.`,
		Example: `  plumbline history
  plumbline history --cluster edge-1 --on tuesday
  plumbline history shop-web --since 2h
  plumbline history repo/shop --topic deletions -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			filter, err := flags.filter(args, time.Now())
			if err != nil {
				return err
			}
			if output.forPrograms() && !cmd.Flags().Changed("limit") {
				filter.Limit = 0
			}
			_, client, err := c.typedClient()
			if err != nil {
				return err
			}
			timeline, err := history.Read(cmd.Context(), client, c.namespace, filter)
			if err == nil && timeline.Begins == nil && len(args) == 1 && !strings.Contains(args[0], "/") && filter.Repo == "" {
				filter.Repo, filter.Bundle = filter.Bundle, "" // No bundle has had that name.
				timeline, err = history.Read(cmd.Context(), client, c.namespace, filter)
			}
			if err != nil {
				return err
			}
			if output.forPrograms() {
				return output.encode(cmd.OutOrStdout(), timeline)
			}
			return printHistory(cmd.OutOrStdout(), timeline, c.namespace)
		},
	}
	f := cmd.Flags()
	f.StringVar(&flags.Cluster, "cluster", "", "show only this cluster, or those that match a pattern such as 'edge-*'")
	f.StringVar(&flags.Bundle, "bundle", "", "show only this bundle, or those that match a pattern")
	f.StringVar(&flags.Repo, "name", "", "show only this repository")
	f.StringVar(&flags.since, "since", "", "show only what happened at this time or later")
	f.StringVar(&flags.until, "until", "", "show only what happened before this time")
	f.StringVar(&flags.on, "on", "", "show only what happened on this day")
	f.StringSliceVar(&flags.topics, "topic", nil, "show only these of "+topicNames())
	f.IntVar(&flags.Limit, "limit", 200, "show at most this many entries, or with 0 all; JSON and YAML have all unless this is given")
	output.addFlag(cmd, "table")
	c.addFlags(f)
	return cmd
}

func topicNames() string {
	names := make([]string, len(history.Topics))
	for i, topic := range history.Topics {
		names[i] = string(topic)
	}
	return strings.Join(names, ", ")
}

func (h historyFlags) filter(args []string, now time.Time) (f history.Filter, err error) {
	f = h.Filter
	for _, arg := range args {
		switch kind, name, qualified := strings.Cut(arg, "/"); {
		case !qualified:
			f.Bundle = arg
		case kind == "bundle" && name != "":
			f.Bundle = name
		case kind == "repo" && name != "":
			f.Repo = name
		case kind == "cluster" && name != "":
			f.Cluster = name
		default:
			return f, fmt.Errorf("%q is not a name, bundle/NAME, repo/NAME or cluster/NAME", arg)
		}
	}
	for _, pattern := range []string{f.Repo, f.Bundle, f.Cluster} {
		if _, err := path.Match(pattern, ""); err != nil {
			return f, fmt.Errorf("%q: %w", pattern, err)
		}
	}
	for _, name := range h.topics {
		topic := history.Topic(strings.ToLower(name))
		if !slices.Contains(history.Topics, topic) {
			return f, fmt.Errorf("--topic: %q is not one of %s", name, topicNames())
		}
		f.Topics = append(f.Topics, topic)
	}
	if f.Limit < 0 {
		return f, errors.New("--limit cannot be negative")
	}
	if h.on != "" {
		if h.since != "" || h.until != "" {
			return f, errors.New("--on names a whole day, so it cannot go with --since or --until")
		}
		day, err := parseMoment("--on", h.on, now)
		f.Since = midnight(day)
		f.Until = f.Since.AddDate(0, 0, 1)
		return f, err
	}
	if f.Since, err = parseMoment("--since", h.since, now); err != nil {
		return f, err
	}
	if f.Until, err = parseMoment("--until", h.until, now); err == nil && !f.Until.IsZero() && f.Until.Before(f.Since) {
		err = errors.New("--until is before --since")
	}
	return f, err
}

func midnight(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())
}

// parseMoment reads a time in the past. A day means its start, and an empty text the zero time.
func parseMoment(flag, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	word := strings.TrimPrefix(strings.ToLower(text), "last ")
	if word == "now" {
		return now, nil
	}
	for back := range 8 {
		day := midnight(now).AddDate(0, 0, -back)
		isWeekday := strings.EqualFold(word, day.Format("Monday")) || strings.EqualFold(word, day.Format("Mon"))
		if back == 0 && word == "today" || back == 1 && word == "yesterday" || back > 0 && isWeekday {
			return day, nil
		}
	}
	if age, ok := parseSpan(text); ok {
		return now.Add(-age), nil
	}
	if t := parseTime(text, now.Location()); !t.IsZero() {
		return t, nil
	}
	return time.Time{}, fmt.Errorf("%s: %q is not a time; write 2026-03-17, '2026-03-17 14:30', tuesday, 90m or 7d", flag, text)
}

func printHistory(out io.Writer, t history.Timeline, namespace string) error {
	p := newPage(out)
	zoned := func(at time.Time) string { return at.Local().Format("Mon 2006-01-02 15:04:05 MST") }
	switch {
	case t.Begins == nil:
		p.line("No history was found in namespace %s. Check the names, -n and --context.", namespace)
		return p.writeTo(out)
	case len(t.Entries) == 0:
		p.line("No entry matches.")
	default:
		printEntries(p, t.Entries)
	}
	if t.Omitted > 0 {
		p.line("… and %s older entries; narrow the filter, or use --limit 0", strconv.Itoa(t.Omitted))
	}
	if len(t.Running) > 0 {
		running := p.blank()
		printEntries(running, t.Running)
		p.section("Running at "+zoned(t.RunningAt.Time), running)
	}
	p.line("")
	for _, sentence := range t.Reach(zoned) {
		p.line("%s", sentence)
	}
	return p.writeTo(out)
}

// printEntries prints a table, with each entry's objects on lines of their own.
func printEntries(p *page, entries []history.Entry) {
	orElse := func(text, otherwise string) string {
		if text == "" {
			return otherwise
		}
		return oneLine(text)
	}
	rows := [][]string{{"TIME", "CLUSTER", "BUNDLE", "EVENT", "BY", "DETAIL"}}
	for _, e := range entries {
		rows = append(rows, []string{
			e.Time.Local().Format("Mon " + time.DateTime), orElse(e.Cluster, "(all)"), orElse(e.Target(), "(all)"), string(e.Event), orElse(e.Who(), "-"), e.Detail(),
		})
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for n, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			fmt.Fprintf(&line, "%-*s  ", widths[i], cell)
		}
		p.line("%s", strings.TrimRight(line.String(), " "))
		if n == 0 {
			continue
		}
		e := entries[n-1]
		for _, o := range e.Objects {
			p.line("    %s", strings.TrimSuffix(o.Name+": "+o.Note, ": "))
		}
		if e.MoreObjects > 0 {
			p.line("    … and %s more objects", strconv.Itoa(e.MoreObjects))
		}
	}
}
