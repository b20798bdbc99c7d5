package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// ContentLabel says what a History holds.
const ContentLabel = "plumbline.dev/history"

// The values of ContentLabel.
const (
	// Reported is a hub's copy of the logs of one bundle, for up to PageSize clusters.
	Reported = "deployments"
	// Removed is an agent's log of a bundle that has no status any more.
	Removed = "removed"
	// Requested is the log of the requests to one GitRepo, Bundle or Cluster.
	Requested = "requests"
)

// PageSize is how many clusters share a History. Their logs together stay below etcd's limit for an object.
const PageSize = 20

// Retention is how long the history of something that is gone is kept after its last entry.
const Retention = 90 * 24 * time.Hour

const (
	kind = "History"
	// clusterPrefix begins a label for each cluster that a History has a log of, so that a reader can select by cluster.
	clusterPrefix = "history.plumbline.dev/"
)

// ClusterLabel returns the label that each History with a log of the cluster has.
func ClusterLabel(cluster string) string { return clusterPrefix + object.LabelValue(cluster) }

// CountClusters returns how many logs a History with these labels has.
func CountClusters(labels map[string]string) (n int) {
	for label := range labels {
		if strings.HasPrefix(label, clusterPrefix) {
			n++
		}
	}
	return n
}

// Key identifies a History.
type Key struct {
	Namespace, Content string
	Repo, Bundle       string
	// Part is the number of a page, or the name of a Cluster that requests are to.
	Part string
}

// Name returns the name of the object.
func (k Key) Name() string {
	return k.Content + "-" + object.Digest([]byte(k.Repo + "/" + k.Bundle + "/" + k.Part))[:20]
}

// Store reads and writes Histories.
type Store struct{ Client *kube.Client }

// Get returns an empty History if there is none.
func (s Store) Get(ctx context.Context, k Key) (*api.History, error) {
	live, err := s.Client.Get(ctx, status.Ref(kind, k.Namespace, k.Name()))
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the history: %w", err)
	case live != nil:
		return kube.Decode[api.History](live)
	}
	return &api.History{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: k.Namespace, Name: k.Name()},
		Repo:       k.Repo, Bundle: k.Bundle,
	}, nil
}

// Update lets edit change a History, and writes it only if it then differs. It reports whether that created it.
func (s Store) Update(ctx context.Context, k Key, edit func(*api.History)) (created bool, err error) {
	overtaken := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, overtaken, func() error {
		before, err := s.Get(ctx, k)
		if err != nil {
			return err
		}
		after := before.DeepCopy()
		if edit(after); equality.Semantic.DeepEqual(before, after) {
			return nil
		}
		label(after, k)
		obj, err := kube.Encode(after)
		if err != nil {
			return err
		}
		verb := object.Update
		if before.ResourceVersion == "" {
			verb = object.Create
		}
		if _, err := s.Client.Write(ctx, object.Write{Verb: verb, Object: obj}); err != nil {
			return fmt.Errorf("writing the history: %w", err)
		}
		created = verb == object.Create
		return nil
	})
	return created, err
}

func label(h *api.History, k Key) {
	maps.DeleteFunc(h.Labels, func(label, _ string) bool { return strings.HasPrefix(label, clusterPrefix) })
	metav1.SetMetaDataLabel(&h.ObjectMeta, ContentLabel, k.Content)
	h.Labels[api.BundleLabel] = object.LabelValue(k.Bundle)
	h.Labels[repoLabel] = object.LabelValue(k.Repo)
	var newest time.Time
	for _, log := range h.Logs {
		if log.Cluster != "" {
			h.Labels[ClusterLabel(log.Cluster)] = ""
		}
		if t := Newest(log.Log); t.After(newest) {
			newest = t
		}
	}
	h.Labels[dayLabel] = newest.UTC().Format(dayLayout)
}

const (
	// repoLabel is not api.RepoLabel, which marks what an agent has deployed.
	repoLabel = "plumbline.dev/history-of"
	// dayLabel holds the day of the newest entry as a number, which a selector can compare.
	dayLabel  = "plumbline.dev/last-entry"
	dayLayout = "20060102"
)

// Selector returns the labels that all Histories with a key's content, repository and bundle have.
func (k Key) Selector() map[string]string {
	return map[string]string{ContentLabel: k.Content, repoLabel: object.LabelValue(k.Repo), api.BundleLabel: object.LabelValue(k.Bundle)}
}

// Expire deletes the Histories of a namespace that have had no entry for the time of Retention, and whose
// subject is gone. Callers do that when they create one, so the number stays bounded and an idle fleet sends nothing.
func (s Store) Expire(ctx context.Context, namespace string, now time.Time, isGone func(*api.History) bool) error {
	old, err := s.Client.List(ctx, status.Ref(kind, namespace, ""), dayLabel+"<"+now.Add(-Retention).UTC().Format(dayLayout))
	if err != nil {
		return fmt.Errorf("looking for expired history: %w", err)
	}
	for i := range old {
		h, err := kube.Decode[api.History](&old[i])
		if err == nil && isGone(h) {
			err = s.Client.DeleteNamed(ctx, object.RefOf(&old[i]))
		}
		if err != nil {
			return fmt.Errorf("deleting expired history: %w", err)
		}
	}
	return nil
}

// LogOf returns a cluster's log in a History, and adds an empty one if there is none.
func LogOf(h *api.History, cluster string) *api.Log {
	i := slices.IndexFunc(h.Logs, func(l api.ClusterLog) bool { return l.Cluster == cluster })
	if i < 0 {
		i = len(h.Logs)
		h.Logs = append(h.Logs, api.ClusterLog{Cluster: cluster})
	}
	return &h.Logs[i].Log
}
