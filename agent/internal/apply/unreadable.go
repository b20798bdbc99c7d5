package apply

import (
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// awaitsDefinition reports whether the server's failure to read an object may end with a new version of
// its definition that is among tasks, as when that mends or removes a conversion webhook.
func awaitsDefinition(ref object.Ref, err error, tasks []*task) bool {
	return apierrors.IsInternalError(err) && slices.ContainsFunc(tasks, func(t *task) bool {
		return t != nil && t.Ref().Is(object.CRD) && t.Baseline == nil && object.Defines(t.Desired) == ref.GVK().GroupKind()
	})
}

// asLastApplied returns a task for an object that awaits its definition, or nil if the bundle has
// never applied it. The recorded manifest stands in for the live object, and decides no write: the
// plan defers the task, which is read and admitted again once the definition is in place.
func (p *plan) asLastApplied(d record.Desired) *task {
	own := p.Record.Inventory[d.Ref.ID()]
	if own.Applied == nil || own.Retired {
		return nil
	}
	last, err := record.Decode(own.Applied)
	if err != nil {
		return nil
	}
	t, _ := p.newTask(d, own, diff.Item{Live: last}) // Without a task, the failure to read stands.
	return t
}
