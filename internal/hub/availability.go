package hub

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/hub/rollout"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// describe says how the bundle stands on a cluster, except whether its grant is the wanted version.
func (p *pass) describe(m member) rollout.Cluster {
	c := rollout.Cluster{Cluster: p.recipient(m).Cluster, Paused: m.Spec.Paused || !p.pausedAsWhole() && p.pausedOn(m.Name), Windows: m.Spec.MaintenanceWindows}
	var online bool
	c.OnlineSince, online = m.online()
	c.Offline = !online
	if seen := m.Status.Agent.LastSeen; seen != nil {
		c.LastSeen = seen.Time
	}
	if !p.status.History[0].Good { // A finished rollout does not soak again at each restart.
		c.WatchedSince = p.started
		if c.OnlineSince.After(p.started) {
			c.WatchedSince = c.OnlineSince
		}
	}
	if d := p.present(m); d != nil {
		c.Deployed = true
		p.describeHealth(&c, d)
	}
	return c
}

// present returns a cluster's deployment, or nil if it has none or the bundle has left it.
func (p *pass) present(m member) *api.BundleDeployment {
	if d := p.deployed[m.Status.Namespace]; d != nil && !status.HasLeft(d) {
		return d
	}
	return nil
}

func (p *pass) describeHealth(c *rollout.Cluster, d *api.BundleDeployment) {
	s := d.Status
	c.GrantedAt = d.Spec.Grant.Issued.Time
	if !s.Issued.Equal(&d.Spec.Grant.Issued) || d.Spec.Grant.Remove {
		c.Unapplied = true
		p.timeChange(d.Namespace, time.Time{}) // So that the hub times the first report.
		return
	}
	c.Unapplied, c.AwaitsDependency = !status.IsDeployed(s), status.WaitReason(s) == api.WaitDependency
	c.Failing, c.Message = lastState(s) == api.ErrApplied && !c.AwaitsDependency, s.Message
	if healthy := meta.FindStatusCondition(s.Conditions, api.ConditionHealthy); healthy != nil && lastState(s) == api.NotReady {
		c.Message = cmp.Or(healthy.Message, s.Message) // The whole message begins with the drift, and a rollout quotes only its start.
	}
	c.Available = !c.Failing
	c.AwaitsBundle = !c.Failing && status.WaitReason(s) == api.WaitBundle && !meta.IsStatusConditionFalse(s.Conditions, api.ConditionHealthy)
	var changed time.Time
	for _, name := range []string{api.ConditionDeployed, api.ConditionHealthy} {
		condition := meta.FindStatusCondition(s.Conditions, name)
		c.Available = c.Available && condition != nil && condition.Status == metav1.ConditionTrue
		if condition != nil && condition.LastTransitionTime.After(changed) {
			changed = condition.LastTransitionTime.Time
		}
	}
	since := p.timeChange(d.Namespace, changed)
	c.UnblockedAt = p.timeUnblocking(d.Namespace, c.AwaitsDependency)
	if since.Before(c.GrantedAt) {
		since = c.GrantedAt
	}
	if c.Available {
		c.AvailableSince = since
	} else {
		c.UnavailableSince = since
	}
}

// healthChange is when a deployment's availability last changed, by its agent's clock and by the hub's.
// It also holds whether the deployment waits for a dependency, and when the hub saw that end.
type healthChange struct {
	reported, noticed time.Time
	blocked           bool
	unblocked         time.Time
}

// timeUnblocking returns when a deployment was last seen to stop waiting for a dependency, or zero.
func (p *pass) timeUnblocking(namespace string, blocked bool) time.Time {
	change := p.memory.healthChanges[namespace]
	if change.blocked && !blocked {
		change.unblocked = p.now
	}
	change.blocked = blocked
	p.memory.healthChanges[namespace] = change
	return change.unblocked
}

// timeChange returns the hub's time for a change that an agent has dated. An agent's clock may be wrong, and must
// not shorten a soak. It is trusted only for a change from before this hub's start, so that a soak outlasts a restart.
func (p *pass) timeChange(namespace string, reported time.Time) time.Time {
	last, known := p.memory.healthChanges[namespace]
	if known && last.reported.Equal(reported) {
		return last.noticed
	}
	change := last
	change.reported, change.noticed = reported, p.now
	if !known && reported.Before(p.now) {
		change.noticed = reported
	}
	p.memory.healthChanges[namespace] = change
	return change.noticed
}
