package record

import (
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record/release"
)

// Desired is one cleaned object of a render.
type Desired struct {
	Ref      object.Ref `json:"ref"`
	Manifest Manifest   `json:"manifest"`
	Source   string     `json:"source,omitempty"`
	// ChartCRD marks a definition from a chart's crds folder. It is applied before the hooks, may be
	// shared with other charts, and is never deleted as a matter of course.
	ChartCRD bool `json:"chartCRD,omitempty"`
	// Copy marks one of downstreamResources. It is applied before the hooks too, and may be shared with other bundles.
	Copy bool `json:"copy,omitempty"`
	// Drawn is the manifest's outline, with true at each field that holds a random value.
	Drawn json.RawMessage `json:"drawn,omitempty"`
	// Generated marks a Secret that has such a field, or that its chart reads back with lookup.
	Generated bool `json:"generated,omitempty"`
}

// Hook is an object that is created at some events, and is no part of the verdict.
type Hook struct {
	Desired
	Events         []string `json:"events"`
	DeletePolicies []string `json:"deletePolicies,omitempty"`
}

// GeneratedSuffix follows a hook's generateName in its Ref, in place of what each run adds. No name can hold it.
const GeneratedSuffix = "%"

// Operation is one render on its way into the cluster, or one bundle on its way out. It is stored
// from before the first write, so that a restart renders nothing again and repeats no hook.
type Operation struct {
	// ID is random. It marks the hooks and the release revision of this operation.
	ID     string `json:"id"`
	Inputs string `json:"inputs,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Answers is what its chart asked about the cluster.
	Answers bundle.Answers `json:"answers,omitzero"`
	// Pinning is what its render downloaded.
	Pinning Pinning `json:"pinning,omitzero"`
	// Event is "install", "upgrade" or "delete". It is empty when no hook is to run.
	Event   string    `json:"event,omitempty"`
	Desired []Desired `json:"desired,omitempty"`
	// Hooks are in the order in which they run.
	Hooks     []Hook   `json:"hooks,omitempty"`
	Sensitive []string `json:"sensitive,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
	// Release is the Helm release that the bundle keeps, if any. Revision is the record to add to it, as Helm stores it.
	Release  *release.Name `json:"release,omitempty"`
	Revision []byte        `json:"revision,omitempty"`
	// Number is the .Release.Revision that the templates saw, if the operation adds a revision.
	Number int `json:"number,omitempty"`
	// Draw is set with Release, unless the objects come from the record.
	Draw *Draw `json:"draw,omitempty"`

	// Previous is the last render that was applied in full, and Existing what else was there before this one.
	Previous []Desired   `json:"previous,omitempty"`
	Existing []object.ID `json:"existing,omitempty"`
	// Inherited lists the objects that a takeover found in place. They are not the bundle's to delete until it is complete.
	Inherited []object.ID `json:"inherited,omitempty"`
	// Runs holds the hooks that have been started, by event and position.
	Runs map[string]HookRun `json:"runs,omitempty"`
	// Overtaken holds the hooks that the operations which this one replaced had left running, by their file.
	Overtaken map[string]object.Ref `json:"overtaken,omitempty"`
	// Applied is when all of Desired had been written.
	Applied time.Time `json:"applied,omitzero"`
	// Ready is set once the objects were seen ready, or need not be.
	Ready bool `json:"ready,omitempty"`
	// Sealed is set once only the release record is left to write. No later commit can then take the operation's place.
	Sealed bool `json:"sealed,omitempty"`
	// Failure is set once the operation has been given up, and the way back to Previous has begun.
	Failure string `json:"failure,omitempty"`
}

// HookRun is one run of one hook.
type HookRun struct {
	UID     types.UID `json:"uid"`
	Started time.Time `json:"started"`
	// Outcome is "Complete" or "Failed", or empty while it runs.
	Outcome string `json:"outcome,omitempty"`
	// GivenUp is set once its object was seen to have failed or to be overdue. Deleting that object asks for another run.
	GivenUp bool `json:"givenUp,omitempty"`
	// Cause is what was last seen to be wrong with its pods. They may be gone by the time that it fails.
	Cause string `json:"cause,omitempty"`
}

// Rejected is a render that failed under helm.atomic, and was undone. It is not tried again under the same Terms.
type Rejected struct {
	Inputs  string `json:"inputs"`
	Failure string `json:"failure"`
	// Answers is what its chart asked about the cluster.
	Answers bundle.Answers `json:"answers,omitzero"`
	// Terms identifies the options by which it failed.
	Terms string `json:"terms,omitempty"`
	// Wants lists the objects that it wanted and did not create. No bundle may prune them meanwhile.
	Wants []object.ID `json:"wants,omitempty"`
}

// Attempt is a revision of a release that was begun and not completed. Its objects may exist, so its number is used up.
type Attempt struct {
	Release release.Name `json:"release"`
	Number  int          `json:"number"`
}

// Target returns the objects that the operation is heading for.
func (o *Operation) Target() []Desired {
	if o.Failure != "" {
		return o.Previous
	}
	return o.Desired
}
