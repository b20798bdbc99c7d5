package agent

import (
	"testing"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/link/upstream"
)

func deploymentWith(g api.Grant) upstream.Deployment {
	d := &api.BundleDeployment{Spec: api.BundleDeploymentSpec{Grant: &g}}
	d.Generation = 2
	return upstream.Deployment{BundleDeployment: d}
}

func TestAGrantAcrossLevelsIsNotFollowed(t *testing.T) {
	for name, c := range map[string]struct {
		grant   api.Grant
		goal    core.Goal
		upgrade string
	}{
		"the same level": {api.Grant{HubLevel: grant.Level}, core.Remove, ""},
		"a newer hub":    {api.Grant{HubLevel: grant.Level + 1, AgentLevel: grant.Level}, core.Remove, ""},
		"an older hub":   {api.Grant{}, core.Enforce, "hub"},
		"needs more":     {api.Grant{HubLevel: grant.Level + 1, AgentLevel: grant.Level + 1}, core.Enforce, "agent"},
	} {
		c.grant.Remove, c.grant.MayPrune = true, api.PruneAll
		d := deploymentWith(c.grant)
		a := granted(withoutGit(d), d)
		needed, _ := a.Hold.(core.UpgradeNeeded) //nolint:errorlint // A wait is never wrapped.
		if a.Goal != c.goal || needed.Side != c.upgrade || (a.MayPrune == api.PruneAll) != (c.upgrade == "") {
			t.Errorf("%s: got %+v", name, a.Assignment)
		}
	}
}

func TestAConfirmedRemovalNeedsNoGit(t *testing.T) {
	d := deploymentWith(api.Grant{HubLevel: grant.Level, Commit: "c2", Remove: true})
	if a := withoutGit(d); a != nil {
		t.Errorf("before it is confirmed: got %+v", a.Assignment)
	}
	d.Status = api.BundleDeploymentStatus{Removed: true, Issued: &d.Spec.Grant.Issued}
	if a := withoutGit(d); a == nil || a.Goal != core.Remove {
		t.Errorf("once it is confirmed: got %+v", a)
	}
}

func TestWhatIsReportedForAGrant(t *testing.T) {
	d := deploymentWith(api.Grant{})
	deploy := &assignment{Assignment: core.Assignment{Goal: core.Deploy}, grant: idOf(d)}
	remove := &assignment{Assignment: core.Assignment{Goal: core.Remove}, grant: idOf(d)}
	earlier := &assignment{Assignment: core.Assignment{Goal: core.Remove}, grant: grantID{generation: 1}}
	ready := api.BundleDeploymentStatus{State: api.Ready}
	waiting := api.BundleDeploymentStatus{State: api.Ready, RetainedStatus: []api.RetainedStatus{{Waiting: true}}}
	for name, c := range map[string]struct {
		assigned *assignment
		outcome  *outcome
		want     string
	}{
		"not read yet":               {nil, &outcome{status: ready}, "nothing"},
		"an earlier grant":           {earlier, nil, "nothing"},
		"a verdict on that":          {deploy, &outcome{about: earlier, status: ready}, "nothing"},
		"a verdict":                  {deploy, &outcome{about: deploy, status: ready}, "Ready"},
		"nothing to remove":          {remove, nil, "removed"},
		"a deletion waits":           {remove, &outcome{about: remove, status: waiting, withdrawn: true}, "WaitApplied"},
		"only Kubernetes has to act": {remove, &outcome{about: remove, status: waiting, withdrawn: true, removed: true}, "removed"},
	} {
		s, known := statusFor(d, c.assigned, standing{outcome: c.outcome}, c.outcome != nil)
		got := string(s.State)
		if !known {
			got = "nothing"
		} else if s.Removed {
			got = "removed"
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
