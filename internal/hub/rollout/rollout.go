// Package rollout decides which clusters get a new version of a bundle, and says what the rest wait for.
// It has no memory and no clock, so a hub that restarts decides as it would have without the restart.
package rollout

import (
	"time"

	"github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
)

// CatchingUp is how long agents may take to report again after they could not reach the hub.
const CatchingUp = 90 * time.Second

// Cluster is one targeted cluster, and where the bundle stands on it.
type Cluster struct {
	bundle.Cluster

	// Deployed means that it has a grant, and Current that the grant is the wanted version.
	Deployed, Current bool
	// RulesOnly means that the wanted version only adds rules to its grant. That changes nothing on the
	// cluster, so it waits for no budget, partition or maintenance window.
	RulesOnly bool
	// Available means that its grant is applied and healthy. Drift does not count.
	// For an offline cluster it is what the cluster last reported.
	Available bool
	// Failing means that its grant could not be applied.
	Failing bool
	// Unapplied means that its grant has not been applied in full, whether or not that has failed.
	Unapplied bool
	// AwaitsDependency means that its agent waits for a bundle in dependsOn. That is no failure, and has no deadline.
	AwaitsDependency bool
	// UnblockedAt is when such a wait last ended. The deadline counts from then.
	UnblockedAt time.Time
	// AwaitsBundle means that its agent waits for another bundle before it applies the grant, and that nothing is unhealthy.
	AwaitsBundle bool
	// Message says why it is not available.
	Message string
	// Doubt, if set, says why it is unknown what the cluster should get. It then gets nothing, and is not Current.
	Doubt string
	// Withheld, if set, is what has to happen before the cluster can be given the wanted version.
	// It completes the sentence "The rollout is waiting for".
	Withheld string
	// WithheldFor is the kind of that wait, if it is not for a dependency.
	WithheldFor v1alpha1.WaitReason

	GrantedAt, AvailableSince time.Time
	// UnavailableSince may be zero. It tells a lasting outage from a passing one.
	UnavailableSince time.Time

	// WatchedSince is when the hub began to get its reports again, after a restart or a silence. A soak does
	// not end just after that, because news of a lapse may be on its way. It is zero if that does not matter.
	WatchedSince time.Time

	Offline bool
	// OnlineSince is set for a cluster that is online, and LastSeen for one that is no longer.
	OnlineSince, LastSeen time.Time

	Paused  bool
	Windows []v1alpha1.MaintenanceWindow
}

// Input is all that a decision depends on. The order of Clusters does not matter.
type Input struct {
	// Strategy is nil for the defaults.
	Strategy *bundle.RolloutStrategy
	Clusters []Cluster
	Paused   bool
	// RollingBack means that the wanted version is an earlier, good one. There is then no soak, no budget
	// and no order, and a maintenance window does not hold back a cluster that is unavailable.
	RollingBack bool
	// Removing means that the wanted version is the bundle's absence. A cluster that is Current is then Available once
	// the bundle is gone from it. Those in no partition come last, because no commit can list them any more.
	Removing bool
	Now      time.Time
}

// Decision is what to do now.
type Decision struct {
	// Grant names the clusters that get the wanted version now.
	Grant []string
	// Status is as it will be after those grants. Its Commit is empty, and its Phase is Progressing,
	// Held, Stalled or Complete. The passing of time alone does not change it before Recheck.
	Status v1alpha1.RolloutStatus
	// Obstacles holds the clusters that wait for something other than their turn.
	Obstacles map[string]Obstacle
	// Expired says why the progress deadline has passed. It is empty if it has not.
	Expired string
	// Proven means that every online cluster in a partition has soaked, and that there is at least one.
	Proven bool
	// Disproven means that there is a soak, and that no online cluster with the version holds up: past its
	// deadline, each is unavailable or has just been. There is at least one.
	Disproven bool
	// Recheck is when time alone can change the decision, or zero for never.
	Recheck time.Time
}

// Decide makes the next step of a rollout. It never takes an available cluster out of service beyond
// the bundle's budget, or that of any partition that holds the cluster, unless it is rolling back
// or only adding rules. It leaves its input alone, and fails only for a malformed strategy.
func Decide(in Input) (Decision, error) {
	p, err := newPass(in)
	if err != nil {
		return Decision{}, err
	}
	p.grantRules()
	p.advance()
	p.rescue()
	return p.report(), nil
}
