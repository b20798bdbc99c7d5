// Package diff decides whether applying git would change an object, and how to apply it. It never
// writes: all that it can send to a server is a read or a dry run.
//
// The core is pure. project cuts an object down to the fields that git sets, and compare names the
// differences. align pairs the entries of git's lists with the live ones, patch runs the rules on
// those pairs to find the hidden paths, and carry puts the live values there. merge and withdraw do
// locally what a server-side apply cannot. Judge and Plan add the requests.
package diff

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/diff/shape"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// Server is what this package may ask of an API server.
type Server interface {
	Shape(ctx context.Context, kind schema.GroupVersionKind) (*shape.Shape, error)
	Get(ctx context.Context, ref object.Ref) (*object.Object, error)
	DryRun(ctx context.Context, w object.Write) (*object.Object, error)
}

// Connect returns the Server that config describes. It sends no request.
func Connect(config *rest.Config) (Server, error) {
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// Autoscaled reports whether an autoscaler manages an object's replicas.
// It is asked only when the answer matters.
type Autoscaled func(ctx context.Context, ref object.Ref) (bool, error)

// Comparer compares the objects of one bundle, under that bundle's options.
type Comparer struct {
	Server     Server
	Owner      object.Owner
	Rules      []rule.Rule
	People     People
	Autoscaled Autoscaled
	// Strict makes a person's additions drift.
	Strict bool
	// Force lets objects be recreated when only an immutable field stands in the way.
	Force bool
	// Quotas, if set, lets an object be recreated under a quota that it fills itself.
	Quotas Quotas
	// AskAgain has the server asked even where a baseline has an answer, because admission may have changed.
	AskAgain bool
}

// subject is one object under comparison.
type subject struct {
	ref   object.Ref
	shape *shape.Shape
	// git is the desired object. earlier holds the versions of it that may have been applied before.
	git     slot
	earlier []slot
	// served is what the server makes of git, and is absent where that is not known.
	served slot
	// liveObject is nil, and live absent, when the object does not exist.
	liveObject *object.Object
	live       slot
	owners     owners
	rules      []rule.Rule
	// askAgain is set when no earlier answer of the server may be reused.
	askAgain bool
	// builtIn holds the paths that are hidden without a rule.
	builtIn []fieldpath.Path

	// keepsFilled is set once git has been given live values in place of empty ones.
	keepsFilled bool

	// applyRules derives the rest.
	pairs  *pair
	hidden *fieldpath.Set
	used   []RulePart
	// sent is git with the live values carried into the hidden paths: what an apply sends.
	sent slot
}

func (c *Comparer) subject(ctx context.Context, item Item) (*subject, error) {
	s := &subject{ref: item.Ref(), liveObject: item.Live, rules: c.Rules, hidden: fieldpath.NewSet()}
	var err error
	if s.shape, err = c.Server.Shape(ctx, s.ref.GVK()); err != nil {
		return nil, err
	}
	s.git = settable(item.Desired, s.shape)
	s.sent = s.git
	if item.Live == nil {
		return s, nil
	}
	for _, e := range item.Earlier {
		s.earlier = append(s.earlier, settable(e, s.shape))
	}
	if item.Baseline != nil {
		s.askAgain = c.AskAgain || item.Baseline.isOutdated(s.shape)
		if s.served, err = item.Baseline.served(); err != nil {
			return nil, err
		}
	}
	s.live = some(item.Live.Object)
	if s.owners, err = ownersOf(item.Live, c.People); err != nil {
		return nil, err
	}
	s.applyRules()
	if err := s.hideBuiltIn(ctx, c.Autoscaled); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *subject) mask() mask { return mask{below: s.hidden} }

func (s *subject) shapeAt(path fieldpath.Path) *shape.Shape {
	at := s.shape
	for _, step := range path {
		if step.FieldName != nil {
			at = at.Field(*step.FieldName)
		} else {
			at = at.Elem()
		}
	}
	return at
}

// write returns a request that sends content with the owner's marks.
// A pinned one fails if the object has changed since it was read.
func (c *Comparer) write(s *subject, verb object.Verb, content slot, pinned bool) object.Write {
	obj := &object.Object{Object: runtime.DeepCopyJSON(content.fields())}
	c.Owner.Mark(obj)
	obj.SetManagedFields(nil) // An update without them leaves them to the server.
	if pinned {
		obj.SetResourceVersion(s.liveObject.GetResourceVersion())
	}
	return object.Write{Verb: verb, Object: obj}
}

// refused reports whether the server understood a write and objects to its content.
func refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err)
}

// objected reports whether err, from a dry run of w, is about its content. Admission and authorization
// both answer 403, but only authorization does so before the content is read. So a write that
// cannot be read tells them apart.
func (c *Comparer) objected(ctx context.Context, w object.Write, err error) bool {
	if !apierrors.IsForbidden(err) {
		return refused(err)
	}
	unreadable := object.RefOf(w.Object).Empty()
	metadata, _ := unreadable.Object["metadata"].(fields)
	// An apply may not have managedFields, and no other write can have this generation.
	metadata["managedFields"], metadata["generation"] = []any{fields{"manager": kube.Manager}}, "unreadable"
	_, err = c.Server.DryRun(ctx, object.Write{Verb: w.Verb, Object: unreadable})
	return apierrors.IsBadRequest(err) || apierrors.IsInvalid(err)
}

var errStale = errors.New("the object keeps changing")

// Attempts bounds how often an object that keeps changing is read again.
const Attempts = 32

// freshly calls try with live, and again with the newest version for as long as live is stale.
func (c *Comparer) freshly(ctx context.Context, ref object.Ref, live *object.Object, try func(live *object.Object) error) error {
	for attempt := 1; ; attempt++ {
		err := try(live)
		stale := apierrors.IsConflict(err) || errors.Is(err, errStale) || live != nil && apierrors.IsNotFound(err)
		if !stale || attempt == Attempts {
			return err
		}
		if live, err = c.Server.Get(ctx, ref); err != nil {
			return err
		}
	}
}

// Redact hides in err the values of those objects that are Secrets.
func (c *Comparer) Redact(err error, objects ...*object.Object) error {
	var values redact.Values
	for _, obj := range objects {
		if err != nil && obj != nil && object.RefOf(obj).Is(object.Secret) {
			values = append(redact.OfSecret(obj.Object), values...)
		}
	}
	return values.Error(err)
}

// ObjectError is a failure that concerns one object.
type ObjectError struct {
	Ref object.Ref
	// Source is the file and line that define the object, if known.
	Source string
	Err    error
	// Hint is the next step, if there is an obvious one.
	Hint string
}

func (e *ObjectError) Error() string {
	text := e.Ref.String()
	if e.Source != "" {
		text += " (" + e.Source + ")"
	}
	if text = fmt.Sprintf("%s: %v", text, e.Err); e.Hint != "" {
		text += "; hint: " + e.Hint
	}
	return text
}

func (e *ObjectError) Unwrap() error { return e.Err }
