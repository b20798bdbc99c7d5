package core

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/agent/internal/gate"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/status/health"
)

// Facts is all that a decision may know besides the record and the assignment. The shell sets the
// first fields before each step. Memory and Turn change only through events.
type Facts struct {
	Now    time.Time
	Self   object.Owner
	Policy Policy
	// Stored is set when the record exists on the cluster.
	Stored bool
	// Superseded is set once another assignment has arrived.
	Superseded bool
	// Coordinator knows the other bundles. Only Next may read it: an executor gets Claims with its step.
	Coordinator *Coordinator
	// Corrections are those that people have asked for, each with this bundle as its only target. Salt goes into their digests.
	Corrections []api.ActionRequest
	Salt        string

	Memory
	Turn
}

// Policy is the part of the agent's configuration that decisions depend on.
type Policy struct {
	// RequireAccount refuses a bundle that would act with the agent's own rights.
	RequireAccount bool
	// ShowsObjects says that the output quotes objects even if nothing is wrong with them.
	ShowsObjects bool
}

// Memory lasts from turn to turn. A restart loses it, which costs only time.
type Memory struct {
	// Version is that of the assignment, and Since is when it arrived.
	Version string
	Since   time.Time
	// Earlier is why the last process had not deployed the newest commit. It stands until git can be read.
	Earlier *Earlier

	// Account is the ServiceAccount to act as, or "" for the agent's own rights.
	Account string
	// Rules are compiled from the record's options, once Compiled is set.
	Rules    []rule.Rule
	Compiled bool

	// Inputs identifies what the assignment would be rendered from.
	Inputs string
	Render Rendering
	Wants  Wants
	Standing
	// Applies counts the renders that have been applied in full.
	Applies int

	Findings status.Findings
	// Outdated is set when a write or new options mean that no finding can be reused.
	Outdated bool
	Fights   map[object.ID]Fight

	Departures []status.Departure
	// DeletionDue is when a deletion began to wait for the other repositories' polls.
	DeletionDue time.Time

	// Tracing is set while a chart is rendered only to learn its secret values.
	Tracing bool
	// Secrecy counts the changes to what Known returns.
	Secrecy int
	Retries [StageReport + 1]Retry
}

// Standing is how far a bundle has come with its assignment, as the others need to know it.
type Standing struct {
	// Attempted is set once it has tried to apply the assignment, and Settled if that succeeded.
	Attempted, Settled bool
	// State is empty until the first turn for the assignment has ended.
	State api.State
	// Rolling holds its workloads that have not rolled out, and Kept its retired objects that stay.
	Rolling, Kept map[object.ID]bool
	// Finalizing holds its objects that are leaving, and need a controller for that.
	Finalizing []object.ID
	// Owners holds the owner references of those of its live objects that have any.
	Owners map[object.ID][]types.UID
}

// Turn is what has happened since the turn began.
type Turn struct {
	Stage Stage
	// Reasons holds what stopped each stage that has ended. Failed marks those in which a step failed.
	Reasons [StageReport + 1]error
	Failed  [StageReport + 1]bool
	// Progress is what Coordinator.Progress was when the turn began.
	Progress int

	Identity   *AccountRead
	Identified bool
	InputsRead bool
	// Elsewhere lists the bundles of other agents, once they have been read.
	Elsewhere *DeploymentsListed
	// Cleared is set once nothing holds the apply back, and Queued while it waits for a slot.
	Cleared, Queued bool

	// Plan is the plan in hand, and Intended says that the record announces its writes.
	Plan     *Planned
	Intended bool
	Way      Way
	// Done marks the purposes whose plan has been carried out.
	Done [purposes]bool
	// ReleaseWritten is set once Helm has the operation's revision.
	ReleaseWritten bool
	// HookFailure keeps the cause of a failure while the hook's object is cleaned up.
	HookFailure error

	Objects map[object.ID]Observation
	Surveys map[object.ID]Surveyed
	// Undeleted holds the deletions that failed, and Conflicts counts those that met a newer version.
	Undeleted map[object.ID]error
	Conflicts map[object.ID]int
	// Expired holds the hooks that have been given their time to live.
	Expired map[object.ID]bool

	Judged, Reclaimed, Pruned bool
	// Reviewed is when the objects to correct were chosen.
	Reviewed time.Time
	// AwaitsPolls is set when a deletion waits for the other repositories.
	AwaitsPolls bool
	// Drifted lists the objects to correct, and Notes says why others are not.
	Drifted []object.ID
	Notes   []string
	// Requested holds the corrections that this turn carries out on request, until they are answered.
	Requested []Requested
	// Spared holds the objects that left the inventory and still exist.
	Spared []status.Departure
}

// obstacle returns what keeps the assignment from being carried out, or nil.
func (t *Turn) obstacle() error {
	r := &t.Reasons
	return cmp.Or(r[StagePrepare], r[StageCleanUp], r[StageApply], r[StageRender], r[StageInputs])
}

// Observation is what was read of one object.
type Observation struct {
	// Live is nil when the object does not exist. Departed is then its last version, if a watch saw that.
	Live, Departed *object.Object
	Err            error
	// Pods is set for an awaited workload or hook whose pods were read.
	Pods *health.Pods
	// Watched is set when a change to the object brings another turn.
	Watched bool
	// ClaimedElsewhere is set when a bundle of another agent has marked the object, and still claims it.
	ClaimedElsewhere bool
	// JobPods is set for an earlier run of a hook's Job, if its pods could be read.
	JobPods *JobPods
	// Settled makes the object count as ready, and a hook as complete. A dry run sets it, because it cannot wait.
	Settled bool
}

// Surveyed is a survey, or the reason why there is none.
type Surveyed struct {
	Survey *gate.Survey
	Err    error
}
