package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/request"
)

const clearScreen = "\x1b[H\x1b[2J"

// watchStatus prints a report, and then each change, until ctx ends. It outlasts an API server that is away.
func watchStatus(ctx context.Context, read func() (report, error), output format, out, stderr io.Writer) error {
	var last *report
	for failing := false; ; {
		began := time.Now()
		r, err := read()
		switch {
		case ctx.Err() != nil:
			return nil
		case err == nil:
			if err := r.printAfter(last, failing, output, out); err != nil {
				return err
			}
			last = &r
		case last == nil || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
			return err
		case !failing:
			_, _ = fmt.Fprintln(stderr, "trying again:", oneLine(err.Error()))
		}
		// A large fleet is read less often, so that a forgotten terminal is no load.
		if failing = err != nil; kube.Sleep(ctx, min(max(time.Second, 4*time.Since(began)), 30*time.Second)) != nil {
			return nil
		}
	}
}

// printAfter redraws a terminal. In a pipe it adds a document, or a line for each row that has changed.
func (r report) printAfter(last *report, interrupted bool, output format, out io.Writer) error {
	screen := !output.forPrograms() && terminalWidth(out) > 0
	redraw := screen && (interrupted || len(r.Clusters) > 0 || slices.ContainsFunc(r.Repos, func(repo repoReport) bool { return repo.AsOf != nil }))
	if last != nil && !redraw && reflect.DeepEqual(r.withoutHeartbeats(), last.withoutHeartbeats()) {
		return nil
	}
	switch {
	case screen:
		_, _ = io.WriteString(out, clearScreen) // The next write reports a failure.
	case output == "yaml":
		_, _ = io.WriteString(out, "---\n")
	case !output.forPrograms() && last != nil:
		p, before, now := newPage(out), last.rows(), r.rows()
		for name := range before {
			now[name] = cmp.Or(now[name], "no longer listed\n")
		}
		for _, name := range slices.Sorted(maps.Keys(now)) {
			if now[name] != before[name] {
				_, _ = fmt.Fprintf(p, "%s %s: %s", time.Now().Format(time.TimeOnly), oneLine(name), now[name])
			}
		}
		return p.writeTo(out)
	}
	return r.write(out, output)
}

func (r report) withoutHeartbeats() report {
	r.Bundles, r.Clusters = slices.Clone(r.Bundles), slices.Clone(r.Clusters)
	r.Repos = slices.Clone(r.Repos)
	for i := range r.Repos {
		r.Repos[i].Heartbeats = nil
	}
	for i := range r.Bundles {
		r.Bundles[i].LastContact = nil
	}
	for i := range r.Clusters {
		r.Clusters[i].LastContact = nil
	}
	return r
}

// rows returns the lines about each repository, cluster and bundle.
func (r report) rows() map[string]string {
	rows := map[string]string{}
	add := func(name, state string, details *page) { rows[name] = oneLine(state) + "\n" + details.String() }
	for _, h := range r.Holds {
		add(h.title(), request.Describe(h.Hold), &page{})
	}
	for _, repo := range r.Repos {
		add("repository "+repo.Name, cmp.Or(repo.Display.State, string(api.Pending))+" at "+short(repo.Commit), repo.details(&page{}))
	}
	for _, c := range r.Clusters {
		add("cluster "+c.Name, cmp.Or(c.Display.State, string(api.Pending)), c.details(&page{}))
	}
	for _, b := range r.Bundles {
		add("bundle "+b.title(), string(b.State)+b.qualifier()+" at "+b.commitText(), b.details(&page{}))
	}
	for _, s := range r.Sums {
		if len(r.UnreadableClusters) > 0 {
			add("bundle "+s.Name, s.countsText()+" at "+short(s.Commit), &page{})
		}
	}
	return rows
}
