package diff

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Objection says how admission has refused a write. Unlike an invalid object, that depends on other objects.
type Objection int

// The objections.
const (
	// NoObjection is any other failure, such as an invalid object or a missing right.
	NoObjection Objection = iota
	// Denied means that a limit, a quota, a policy or a webhook has said no.
	Denied
	// Unanswered means that a webhook could not be called.
	Unanswered
)

// ObjectionIn tells whether a step has failed in admission. It may send one dry run.
func (c *Comparer) ObjectionIn(ctx context.Context, failure *ObjectError) Objection {
	var answer apierrors.APIStatus
	if !errors.As(failure, &answer) || failsValidation(failure) {
		return NoObjection
	}
	switch status := answer.Status(); {
	case status.Reason == metav1.StatusReasonInternalError: // An object that does not fit its schema gets that code with no reason.
		return Unanswered
	case status.Reason == metav1.StatusReasonBadRequest: // The object cannot be decoded.
		return NoObjection
	case status.Code == http.StatusBadRequest || status.Code == http.StatusUnprocessableEntity:
		return Denied
	case apierrors.IsForbidden(failure) && c.objected(ctx, object.Write{Verb: object.Apply, Object: failure.Ref.Empty()}, failure):
		return Denied
	}
	return NoObjection
}
