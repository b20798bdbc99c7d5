package status

import (
	"context"
	"log/slog"
	"os"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// Event is something that happened to one of Plumbline's own objects.
type Event struct {
	Reason, Note string
	Warning      bool
}

// Recorder stores events, and paces them. One that cannot be stored is only logged, since the
// status still tells. It is for one goroutine.
type Recorder struct {
	Log *slog.Logger
	// Budget, if set, keeps an object that flaps from flooding the cluster.
	Budget *rate.Limiter
	// Pause is how long events are dropped after the server has refused one.
	Pause   time.Duration
	refused time.Time
}

// Record stores an event, unless it has to be dropped. It calls about only for one that it stores.
func (r *Recorder) Record(ctx context.Context, client *kube.Client, about func() corev1.ObjectReference, e Event) {
	if time.Since(r.refused) < r.Pause || r.Budget != nil && !r.Budget.Allow() {
		return
	}
	if err := emit(ctx, client, about(), e); err != nil && ctx.Err() == nil {
		r.refused = time.Now()
		r.Log.Warn("cannot store an event", "reason", e.Reason, "error", err)
	}
}

func emit(ctx context.Context, client *kube.Client, about corev1.ObjectReference, e Event) error {
	host, _ := os.Hostname() // The prefix alone will do.
	event := &eventsv1.Event{
		TypeMeta:   metav1.TypeMeta{APIVersion: eventsv1.SchemeGroupVersion.String(), Kind: "Event"},
		ObjectMeta: metav1.ObjectMeta{Namespace: about.Namespace, GenerateName: object.LabelValue(about.Name) + "-"},
		EventTime:  metav1.NowMicro(), ReportingController: "plumbline.dev/plumbline", ReportingInstance: cut("plumbline-"+host, 100),
		Regarding: about, Action: e.Reason, Reason: e.Reason, Note: cut(e.Note, 1000), Type: choose(e.Warning, corev1.EventTypeWarning, corev1.EventTypeNormal),
	}
	obj, err := kube.Encode(event)
	if err == nil {
		_, err = client.Write(ctx, object.Write{Verb: object.Create, Object: obj})
	}
	return err
}

// Reference returns what a bundle's events are about: its BundleDeployment, which may be gone.
func (b Board) Reference(ctx context.Context, view *kube.View, bundle string) corev1.ObjectReference {
	ref := Ref(DeploymentKind, b.Namespace, b.names(bundle)[0])
	about := corev1.ObjectReference{APIVersion: ref.APIVersion, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}
	if live, _ := b.find(ctx, view, bundle); live != nil { // The name alone will do.
		about.Name, about.UID = live.GetName(), live.GetUID()
	}
	return about
}
