// Package handover lets a hub, or an agent that serves GitRepos, take a GitRepo over from an agent that had it from flags.
//
// Such an agent holds no Lease, so that it can be silent when idle. But it keeps its GitRepo's status true.
// So the successor adds a warning there, and takes over only if that stands for a while.
package handover

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

const warning = "somebody has applied a GitRepo over the one that shows an agent's flags; it is served unless that agent still runs"

const (
	doubt = "the agent that has this repository from its flags may have stopped"
	// unserved is a GitRepo's state once that doubt has stood.
	unserved = "NotServed"
	remedy   = "nobody serves this repository: it shows the flags of an agent that does not run; " +
		"start that agent, or remove the annotation " + api.FromFlagsAnnotation + " to have it served as it is"
)

// Retry is the wait after an attempt that was refused.
const Retry = 20 * time.Second

// Successor is who takes over.
type Successor struct {
	finalizer string
	// patience is how long the warning has to stand.
	patience time.Duration
}

// The successors. An agent in the GitRepo's namespace has the records, so it goes first.
var (
	Agent = Successor{api.AgentFinalizer, 5 * time.Second}
	Hub   = Successor{api.HubFinalizer, 10 * time.Second}
)

// Outcome is the result of an attempt.
type Outcome int

// The outcomes.
const (
	// NotAwaited means that the GitRepo is gone, or that nobody asks for a handover.
	NotAwaited Outcome = iota
	// Refused means that the GitRepo was written meanwhile, as by an agent that still runs.
	Refused
	Done
)

// IsAwaited reports whether somebody has put a GitRepo of their own over one that shows an agent's flags.
// Without that, an agent that is restarting, or that runs with --once, keeps its repository. obj may be nil.
func IsAwaited(obj *object.Object) bool {
	if obj == nil || obj.GetAnnotations()[api.FromFlagsAnnotation] == "" || obj.GetDeletionTimestamp() != nil {
		return false
	}
	// A client-side apply of the very same spec owns none of it.
	return obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation] != "" || slices.ContainsFunc(obj.GetManagedFields(), declaresSpec)
}

// declaresSpec reports whether a manager owns part of the spec, and is neither an agent that shows its flags nor a request to that agent.
func declaresSpec(entry metav1.ManagedFieldsEntry) bool {
	if entry.FieldsV1 == nil || entry.Manager == request.Manager || entry.Manager == kube.Manager && entry.Operation == metav1.ManagedFieldsOperationUpdate {
		return false
	}
	var fields struct {
		Spec json.RawMessage `json:"f:spec"`
	}
	text, _ := entry.FieldsV1.MarshalJSON() // It is JSON already.
	return json.Unmarshal(text, &fields) == nil && fields.Spec != nil
}

// Take makes one attempt, which lasts some seconds if a handover is awaited. It changes only who serves the GitRepo.
func (s Successor) Take(ctx context.Context, view *kube.View, namespace, name string) (Outcome, error) {
	live, err := view.Get(ctx, status.Ref("GitRepo", namespace, name))
	if err != nil || !IsAwaited(live) {
		return NotAwaited, err
	}
	live, err = warn(ctx, view, live, warning)
	if err != nil || !IsAwaited(live) {
		return NotAwaited, err
	}
	if err := kube.Sleep(ctx, s.patience); err != nil {
		return Refused, err
	}
	taken, annotations := live.DeepCopy(), live.GetAnnotations()
	delete(annotations, api.FromFlagsAnnotation)
	taken.SetAnnotations(annotations)
	taken.SetFinalizers(append(taken.GetFinalizers(), s.finalizer))
	// The write names the version with the warning, so it fails if anybody has answered or was quicker.
	switch _, err := view.Write(ctx, object.Write{Verb: object.Update, Object: taken}); {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return Refused, nil
	case err != nil:
		return Refused, fmt.Errorf("taking the GitRepo over: %w", err)
	}
	return Done, nil
}

// MarkIfUnserved keeps a GitRepo that awaits no handover from reading Ready after the agent with its flags has gone.
// It lasts some seconds, and reports whether it wrote that. That agent replaces the status if it returns.
func (s Successor) MarkIfUnserved(ctx context.Context, view *kube.View, namespace, name string) (bool, error) {
	live, err := view.Get(ctx, status.Ref("GitRepo", namespace, name))
	if err != nil || !MayBeUnserved(live) {
		return false, err
	}
	if live, err = warn(ctx, view, live, doubt); err != nil || !MayBeUnserved(live) {
		return false, err
	}
	if err := kube.Sleep(ctx, s.patience); err != nil {
		return false, err
	}
	repo, err := kube.Decode[api.GitRepo](live)
	if err != nil {
		return false, err
	}
	markUnserved(&repo.Status)
	marked, err := kube.Encode(repo)
	if err != nil {
		return false, err
	}
	// As in Take, the write fails if anybody has answered.
	_, err = view.Write(ctx, object.Write{Verb: object.UpdateStatus, Object: marked})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// MayBeUnserved reports whether a GitRepo shows an agent's flags, and neither awaits a handover nor says that nobody serves it. obj may be nil.
func MayBeUnserved(obj *object.Object) bool {
	return obj != nil && obj.GetAnnotations()[api.FromFlagsAnnotation] != "" && !IsAwaited(obj) &&
		object.Text(obj.Object, "status", "display", "state") != unserved
}

func markUnserved(s *api.GitRepoStatus) {
	s.Warnings = nil
	s.Error = remedy
	s.Display.State, s.Display.Message, s.Display.Error = unserved, remedy, true
	meta.SetStatusCondition(&s.Conditions, metav1.Condition{
		Type: api.ConditionReady, Status: metav1.ConditionFalse, ObservedGeneration: s.ObservedGeneration, Reason: unserved, Message: remedy,
	})
}

// warn puts a warning into a GitRepo's status, for the agent with its flags to remove.
func warn(ctx context.Context, view *kube.View, live *object.Object, text string) (*object.Object, error) {
	return status.Change(ctx, view, object.UpdateStatus, live, func(repo *api.GitRepo) {
		if repo.Annotations[api.FromFlagsAnnotation] != "" {
			repo.Status.Warnings = []string{text}
		}
	})
}

// Log tells of an outcome.
func (o Outcome) Log(log *slog.Logger, repo string) {
	switch o {
	case NotAwaited:
	case Refused:
		log.Warn("the GitRepo is left to the agent that has it from --repo; stop that one to hand it over", "repo", repo)
	case Done:
		log.Info("took the GitRepo over from an agent that had it from --repo", "repo", repo)
	}
}
