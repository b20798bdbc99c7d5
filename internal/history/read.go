package history

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// Filter chooses entries. Its zero value chooses all. Names may be glob patterns.
type Filter struct {
	Repo, Bundle, Cluster string
	// Since is the first moment that counts, and Until the first that does not.
	Since, Until time.Time
	Topics       []Topic
	// Limit is the number of entries to return, newest first.
	Limit int
}

// Entry is a log's entry with its place. A request lacks the names of what it is not limited to.
type Entry struct {
	Repo   string `json:"repo,omitempty"`
	Bundle string `json:"bundle,omitempty"`
	api.LogEntry
}

// Timeline is the answer to a Filter.
type Timeline struct {
	// Entries are sorted newest first. Omitted counts the older ones that the limit has left out.
	Entries []Entry `json:"entries"`
	Omitted int     `json:"omitted,omitempty"`
	// Running holds the deployments that were in force at RunningAt: the filter's Since, or else its Until.
	Running   []Entry      `json:"running,omitempty"`
	RunningAt *metav1.Time `json:"runningAt,omitempty"`
	// Begins is the time of the oldest entry that is stored, whatever the filter's times.
	Begins *metav1.Time `json:"begins,omitempty"`
	// CompleteSince holds, for each topic that has lost entries to its bound, the time since which none is lost.
	CompleteSince map[Topic]metav1.Time `json:"completeSince,omitempty"`
}

// Read returns a namespace's history. It needs the right to list histories and bundledeployments there, and no other.
func Read(ctx context.Context, c client.Reader, namespace string, f Filter) (Timeline, error) {
	// An agent stores a log before it deletes the status that holds it, so this order misses none.
	var deployments api.BundleDeploymentList
	if err := c.List(ctx, &deployments, client.InNamespace(namespace)); err != nil && !meta.IsNoMatchError(err) {
		return Timeline{}, fmt.Errorf("reading the history: %w", err)
	}
	selector := ContentLabel + "!=" + Requested
	if isName(f.Cluster) {
		selector += "," + ClusterLabel(f.Cluster)
	}
	for label, name := range map[string]string{api.BundleLabel: f.Bundle, repoLabel: f.Repo} {
		if isName(name) {
			selector += "," + label + "=" + object.LabelValue(name)
		}
	}
	var stored []api.History
	for _, text := range []string{selector, ContentLabel + "=" + Requested} {
		parsed, err := labels.Parse(text)
		if err != nil {
			return Timeline{}, err
		}
		var list api.HistoryList
		if err := c.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: parsed}); err != nil && !meta.IsNoMatchError(err) {
			return Timeline{}, fmt.Errorf("reading the history: %w", err)
		}
		stored = append(stored, list.Items...)
	}
	return f.Apply(stored, deployments.Items), nil
}

func isName(pattern string) bool { return pattern != "" && !strings.ContainsAny(pattern, `*?[\`) }

// place is what a log is about. Each name that is empty stands for all.
type place struct{ repo, bundle, cluster string }

func (f Filter) admits(p place) bool {
	matches := func(pattern, name string) bool {
		matched, _ := path.Match(pattern, name) // A malformed pattern matches nothing.
		return matched || pattern == ""
	}
	return matches(f.Repo, p.repo) && matches(f.Bundle, p.bundle) && matches(f.Cluster, p.cluster)
}

// Apply makes one timeline of stored histories and of the logs in a standalone agent's deployments.
// A request belongs to it if it bears on any deployment that the filter admits.
func (f Filter) Apply(stored []api.History, deployments []api.BundleDeployment) Timeline {
	logs, requests := map[place]api.Log{}, map[place]api.Log{}
	for _, h := range stored {
		for _, l := range h.Logs {
			if p := (place{h.Repo, h.Bundle, l.Cluster}); h.Labels[ContentLabel] == Requested {
				requests[p] = l.Log
			} else if f.admits(p) {
				logs[p] = Merge(logs[p], FromAgent(l.Log))
			}
		}
	}
	for _, d := range deployments {
		if p := (place{d.Spec.Repo, d.Spec.Bundle, d.Spec.Cluster}); d.Spec.Grant == nil && f.admits(p) {
			logs[p] = Merge(logs[p], FromAgent(d.Status.Log))
		}
	}
	t := Timeline{Entries: []Entry{}}
	if at := cmp.Or(f.Since, f.Until); !at.IsZero() {
		t.RunningAt = &metav1.Time{Time: at}
	}
	affected := map[place]bool{}
	for p, log := range logs {
		for _, wider := range []place{p, {p.repo, p.bundle, ""}, {p.repo, "", p.cluster}, {repo: p.repo}, {cluster: p.cluster}} {
			affected[wider] = true
		}
		t.add(f, p, log, func(place) bool { return true })
		t.addRunning(p, log)
	}
	for p, log := range requests {
		t.add(f, p, log, func(p place) bool { return affected[p] || f.admits(p) })
	}
	slices.SortFunc(t.Entries, func(a, b Entry) int { return cmp.Or(byTime(b.LogEntry, a.LogEntry), byPlace(a, b)) })
	slices.SortFunc(t.Running, byPlace)
	if f.Limit > 0 && len(t.Entries) > f.Limit {
		t.Omitted = len(t.Entries) - f.Limit
		t.Entries = t.Entries[:f.Limit]
	}
	return t
}

func byPlace(a, b Entry) int {
	return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Repo, b.Repo), cmp.Compare(a.Bundle, b.Bundle))
}

func (f Filter) wants(topic Topic) bool {
	return len(f.Topics) == 0 || slices.Contains(f.Topics, topic)
}

func (t *Timeline) add(f Filter, p place, log api.Log, concerns func(place) bool) {
	concerned := concerns(p)
	for _, e := range log.Entries {
		e.Cluster = cmp.Or(p.cluster, e.Cluster)
		if !slices.ContainsFunc(placesOf(p, e), concerns) {
			continue
		}
		concerned = true
		if t.Begins == nil || e.Time.Time.Before(t.Begins.Time) {
			t.Begins = &metav1.Time{Time: e.Time.Time}
		}
		if f.wants(topicOf[e.Event]) && !e.Time.Time.Before(f.Since) && (f.Until.IsZero() || e.Time.Time.Before(f.Until)) {
			t.Entries = append(t.Entries, Entry{Repo: p.repo, Bundle: p.bundle, LogEntry: e})
		}
	}
	for _, topic := range Topics {
		if dropped := log.Dropped[string(topic)]; concerned && f.wants(topic) && dropped.After(t.CompleteSince[topic].Time) {
			if t.CompleteSince == nil {
				t.CompleteSince = map[Topic]metav1.Time{}
			}
			t.CompleteSince[topic] = metav1.Time(dropped)
		}
	}
}

// placesOf returns what an entry in the log of a place bears on. A correction bears only on the deployments that it names.
func placesOf(p place, e api.LogEntry) []place {
	if e.Event != api.EventCorrectionRequested || len(e.Objects) == 0 || e.MoreObjects > 0 {
		return []place{{p.repo, p.bundle, e.Cluster}}
	}
	places := make([]place, len(e.Objects))
	for i, target := range e.Objects {
		bundle, cluster, _ := strings.Cut(target.Name, onCluster)
		places[i] = place{p.repo, bundle, cmp.Or(cluster, e.Cluster)}
	}
	return places
}

// addRunning adds nothing if an entry that has been dropped may be the answer.
func (t *Timeline) addRunning(p place, log api.Log) {
	if t.RunningAt == nil {
		return
	}
	dropped := log.Dropped[string(Deployments)]
	for _, e := range slices.Backward(log.Entries) {
		if topicOf[e.Event] != Deployments || e.Time.After(t.RunningAt.Time) {
			continue
		}
		if e.Event == api.EventDeployed && e.Time.After(dropped.Time) {
			e.Cluster = p.cluster
			t.Running = append(t.Running, Entry{Repo: p.repo, Bundle: p.bundle, LogEntry: e})
		}
		return
	}
}

// Reach says in sentences how far back the timeline reaches.
func (t Timeline) Reach(format func(time.Time) string) []string {
	if t.Begins == nil {
		return nil
	}
	sentences := []string{"The history reaches back to " + format(t.Begins.Time) + "."}
	for _, topic := range Topics {
		if since, cut := t.CompleteSince[topic]; cut {
			sentences = append(sentences, fmt.Sprintf("Entries about %s are complete only since %s.", topic, format(since.Time)))
		}
	}
	return sentences
}

// Who returns the authenticated user behind an entry, or else what its commit claims, marked as such.
func (e Entry) Who() string {
	if e.By == "" && e.Author != "" {
		return e.Author + " (git author)"
	}
	return e.By
}

// Detail describes an entry in one line, without its objects.
func (e Entry) Detail() string {
	parts := []string{strings.TrimSpace(status.Abbreviate(e.Commit) + " " + e.Subject), e.Message}
	if e.Reason != "" {
		parts = append(parts, "reason: "+e.Reason)
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// Target returns the bundle that an entry is about, or repo/NAME, or "" for a whole cluster.
func (e Entry) Target() string {
	if e.Bundle == "" && e.Repo != "" {
		return "repo/" + e.Repo
	}
	return e.Bundle
}

// Topic returns the topic of the entry's event.
func (e Entry) Topic() Topic { return topicOf[e.Event] }
