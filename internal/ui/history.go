package ui

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/a-h/templ"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/history"
)

// timelineLife is the least time for which a live page keeps the history that it has read.
const timelineLife = 2 * time.Second

// timeline is a part of the history, or why it cannot be shown.
type timeline struct {
	history.Timeline

	namespace string
	filter    history.Filter
	err       error
	expires   time.Time
}

// readTimeline reads the history with the visitor's rights. A large one is kept for longer.
func (v *visit) readTimeline(ctx context.Context, filter history.Filter) timeline {
	began := time.Now()
	if began.Before(v.timeline.expires) {
		return v.timeline
	}
	t := timeline{namespace: v.namespace, filter: filter}
	t.Timeline, t.err = history.Read(ctx, v.client, v.namespace, filter)
	if apierrors.IsNotFound(t.err) { // No hub or agent that keeps a history has run here.
		t.err = nil
	}
	t.expires = time.Now().Add(min(max(timelineLife, 20*time.Since(began)), reviewTime))
	v.timeline = t
	return t
}

func (t timeline) forbidden() bool { return apierrors.IsForbidden(t.err) }

// href returns the address of the whole timeline, or of one topic.
func (t timeline) href(topic history.Topic) string {
	f := t.filter
	return link(namespacePath(t.namespace)+"/history", "repo", f.Repo, "bundle", f.Bundle, "cluster", f.Cluster, "topic", string(topic))
}

func inUTC(t time.Time) string { return t.UTC().Format("Mon 2006-01-02 15:04:05 UTC") }

func toneOfEvent(event api.LogEvent) string {
	switch event {
	case api.EventDeployed, api.EventRecovered, api.EventCorrected, api.EventDriftEnded:
		return lookOf(api.Ready).tone
	case api.EventFailed:
		return "bad"
	case api.EventDrifted:
		return "drift"
	case api.EventPaused, api.EventRolledBack, api.EventKept, api.EventDeleted, api.EventRemoved:
		return "warn"
	default:
		return "idle"
	}
}

// historyView is the page of the whole history.
type historyView struct {
	timeline

	day, problem string
	topic        history.Topic
	listed       paged[history.Entry]
}

// historyPage needs no bundle or cluster to exist, so it also shows those that are gone.
func historyPage(ctx context.Context, v *visit, _ *fleet) (page, error) {
	h := historyView{day: v.query("day")}
	filter := history.Filter{Repo: v.query("repo"), Bundle: v.query("bundle"), Cluster: v.query("cluster")}
	if topic := history.Topic(v.query("topic")); slices.Contains(history.Topics, topic) {
		h.topic = topic
		filter.Topics = []history.Topic{topic}
	}
	if day, err := time.Parse(time.DateOnly, h.day); err == nil {
		filter.Since, filter.Until = day, day.AddDate(0, 0, 1)
	} else if h.day != "" {
		h.problem = "The day is not a date such as 2026-03-17, so all days are shown."
	}
	h.timeline = v.readTimeline(ctx, filter)
	h.listed = paginate(h.Entries, rowsPerPage, "entries", v.request.URL)
	return page{status: http.StatusOK, title: "History", body: historyBody(h)}, nil
}

// withHistory ends a page with an excerpt of the history of what it is about, also if that is gone.
func withHistory(main view, about func(*visit, *fleet) history.Filter) view {
	return func(ctx context.Context, v *visit, f *fleet) (page, error) {
		p, err := main(ctx, v, f)
		if err != nil {
			return p, err
		}
		if t := v.readTimeline(ctx, about(v, f)); !p.absent || t.Begins != nil {
			p.body = templ.Join(p.body, deletionsExcerpt(t), timelineExcerpt(t))
		}
		return p, nil
	}
}

func clusterHistory(v *visit, _ *fleet) history.Filter {
	return history.Filter{Cluster: v.request.PathValue("name")}
}

func repoHistory(v *visit, _ *fleet) history.Filter {
	return history.Filter{Repo: v.request.PathValue("name")}
}

// bundleHistory is about the chosen cluster, or else about all.
func bundleHistory(v *visit, f *fleet) history.Filter {
	filter := history.Filter{Bundle: v.request.PathValue("name"), Cluster: v.query("cluster")}
	if b := f.bundle(filter.Bundle); b != nil {
		filter.Repo, filter.Bundle = b.repo, b.name
	}
	return filter
}
