package hub

import (
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestOnlyAClusterThatHasToWaitCostsAMark(t *testing.T) {
	newer := map[string]string{"edge": "new"}
	for name, c := range map[string]struct {
		wanted          map[string]string
		marked, offline bool
		grant           *api.Grant
		writes          int
		state           api.State
	}{
		"it has the wanted version":  {wanted: map[string]string{"edge": "old"}, state: api.Ready},
		"it has to wait":             {wanted: newer, writes: 1, state: api.OutOfSync},
		"it goes on waiting":         {wanted: newer, marked: true, state: api.OutOfSync},
		"it is granted at once":      {wanted: newer, grant: &api.Grant{Version: "new"}, writes: 1, state: api.Ready},
		"its turn has come":          {wanted: newer, marked: true, grant: &api.Grant{Version: "new"}, writes: 1, state: api.Ready},
		"it is paused as it waits":   {wanted: newer, grant: &api.Grant{Version: "old", Paused: true}, writes: 1, state: api.OutOfSync},
		"the commit was undone":      {wanted: map[string]string{"edge": "old"}, marked: true, writes: 1, state: api.Ready},
		"git cannot be read":         {marked: true, state: api.OutOfSync},
		"it is offline, and says so": {wanted: newer, offline: true, state: api.Offline},
	} {
		p := passOver("edge")
		m, d := p.fleet.members[0], withMark(p.deployed["edge"], map[bool]mark{true: awaitsRollout}[c.marked])
		p.wanted, p.deployed["edge"] = c.wanted, d
		if c.offline {
			m.Status.Conditions = nil
		}
		if c.grant != nil {
			p.changes = []change{{cluster: m, existing: d, grant: c.grant}}
		}
		p.markHeldBack()
		for _, written := range p.changes {
			d = withMark(d, written.heldBack)
		}
		if state := part(d, !c.offline).BundleState; len(p.changes) != c.writes || state != c.state {
			t.Errorf("%s: %d writes and %s, want %d and %s", name, len(p.changes), state, c.writes, c.state)
		}
	}
}
