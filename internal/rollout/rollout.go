// Package rollout decides which clusters get a new version of a bundle, and says what the rest wait for.
// It has no memory and no clock, so a hub that restarts decides as it would have without the restart.
package rollout

import (
	"time"

	"github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/bundle"
)

// Cluster is one targeted cluster, and where the bundle stands on it.
type Cluster struct {
	bundle.Cluster

	// Deployed means that it has a grant, and Current that the grant is the wanted version.
	Deployed, Current bool
	// Available means that its grant is applied and healthy. Drift does not count.
	// For an offline cluster it is what the cluster last reported.
	Available bool
	// Failing means that its grant could not be applied.
	Failing bool
	// Message says why it is not available.
	Message string

	GrantedAt, AvailableSince time.Time
	// UnavailableSince may be zero. It tells a lasting outage from a passing one.
	UnavailableSince time.Time

	Offline     bool
	OnlineSince time.Time
	Paused      bool
	Windows     []v1alpha1.MaintenanceWindow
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
	Now         time.Time
}

// Decision is what to do now.
type Decision struct {
	// Grant names the clusters that get the wanted version now.
	Grant []string
	// Status is as it will be after those grants. Its Commit is empty, and its Phase is Progressing,
	// Held, Stalled or Complete. The passing of time alone does not change it before Recheck.
	Status v1alpha1.RolloutStatus
	// Expired says why the progress deadline has passed. It is empty if it has not.
	Expired string
	// Proven means that the rollout is complete and soaked, and that at least one online cluster runs it.
	Proven bool
	// Recheck is when time alone can change the decision, or zero for never.
	Recheck time.Time
}

// Decide makes the next step of a rollout. It never takes an available cluster out of service beyond
// the bundle's budget, or that of any partition that holds the cluster, unless it is rolling back.
// It leaves its input alone, and fails only for a malformed strategy.
func Decide(in Input) (Decision, error) {
	p, err := newPass(in)
	if err != nil {
		return Decision{}, err
	}
	p.advance()
	p.rescue()
	return p.report(), nil
}
