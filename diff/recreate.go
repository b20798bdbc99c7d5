package diff

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

// RecreateAnnotation with the value "true" in git lets an object be deleted and created again when an
// immutable field changes.
const RecreateAnnotation = "plumbline.dev/recreate"

// ImmutableError means that an object is valid, but that the live one cannot be changed into it.
type ImmutableError struct {
	Fields []string
	Err    error
	hint   string
}

func (e *ImmutableError) Error() string {
	text := strings.Join(e.Fields, ", ") + " is immutable"
	if said := e.Err.Error(); len(said) <= 400 { // A longer one quotes a whole template.
		text += " (" + said + ")"
	}
	return text
}

func (e *ImmutableError) Unwrap() error { return e.Err }

// staysHeadless objects when "clusterIP: None" leaves git. The server accepts that write and puts
// the value back, so it would look as if the Service had been given an address.
func (s *subject) staysHeadless(predicted *object.Object) error {
	address := func(obj slot) string { return object.Text(obj.fields(), "spec", "clusterIP") }
	headless := func(obj slot) bool { return address(obj) == "None" }
	if !s.ref.Is(serviceKind) || address(s.sent) != "" || !headless(some(predicted.Object)) || !slices.ContainsFunc(s.earlier, headless) {
		return nil
	}
	return apierrors.NewInvalid(serviceKind, s.ref.Name, field.ErrorList{field.Forbidden(field.NewPath("spec", "clusterIP"), "a headless Service cannot get an address")})
}

// recreate handles an update that the server finds invalid. Each kind words immutability in its own
// way, so the words are not read. A create is validated before the server notices that the name is
// taken: if that is its only objection, the object is valid and only the change is not.
func (c *Comparer) recreate(ctx context.Context, step Step, objection error) (Step, error) {
	causes := kube.Causes(objection)
	// A cause under status comes from no field of git's.
	if !failsValidation(objection) || slices.ContainsFunc(causes, func(cause metav1.StatusCause) bool { return strings.HasPrefix(cause.Field, "status.") }) {
		return step, objection
	}
	s := step.subject
	precious := s.ref.HoldsData()
	allowed := object.Text(step.Desired.Object, "metadata", "annotations", RecreateAnnotation) == "true" || c.Force && !precious
	if err := c.checkReplacement(ctx, s, objection); err != nil && allowed && !failsValidation(err) {
		return step, fmt.Errorf("it is not recreated, because it could not be created again: %w", err)
	} else if err != nil {
		return step, objection
	}
	immutable := &ImmutableError{Err: objection}
	for _, cause := range causes {
		immutable.Fields = append(immutable.Fields, cause.Field)
	}
	immutable.Fields = slices.Compact(immutable.Fields)
	if allowed {
		step.Action, step.Write = Recreate, c.replacement(ctx, s, objection)
		step.Immutable = immutable
		return step, nil
	}
	immutable.hint = fmt.Sprintf("undo the change, rename the %s, or annotate it with %s: \"true\"", s.ref.Kind, RecreateAnnotation)
	if precious {
		immutable.hint += ", which deletes what it holds"
	}
	return step, immutable
}
