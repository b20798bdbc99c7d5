package hub

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A sum rests after a write, for this long for each cluster in its namespace. So a larger fleet's
// sums cost no more writes a second: about 50 for all Clusters, and at 500 clusters one for any other.
const (
	clusterRest = 20 * time.Millisecond
	sumRest     = 2 * time.Millisecond
	longestRest = 30 * time.Second
)

// pace spaces out the status writes of one kind. The first change after a rest is written at once.
type pace[S any] struct {
	perCluster time.Duration
	// news returns the part of a status that never waits.
	news  func(S) S
	until table[time.Time]
}

// set is setStatus, except that it returns how long to wait instead if the object is resting.
func (p *pace[S]) set(ctx context.Context, h *Hub, object client.Object, field *S, wanted S) (wait time.Duration, err error) {
	if equality.Semantic.DeepEqual(*field, wanted) {
		return 0, nil
	}
	k := client.ObjectKeyFromObject(object)
	if wait := time.Until(p.until.get(k)); wait > 0 && equality.Semantic.DeepEqual(p.news(*field), p.news(wanted)) {
		return wait, nil
	}
	if err := setStatus(ctx, h, object, field, wanted); err != nil {
		return 0, err
	}
	p.until.set(k, time.Now().Add(h.rest(k.Namespace, p.perCluster)))
	return 0, nil
}

func (h *Hub) rest(namespace string, perCluster time.Duration) time.Duration {
	return min(time.Duration(len(h.fleets.get(key{Namespace: namespace}).members))*perCluster, longestRest)
}

// sooner returns the shorter of two waits, of which zero means never.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
