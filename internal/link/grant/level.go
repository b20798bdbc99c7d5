package grant

import api "github.com/plumbline-gitops/plumbline/api/v1alpha1"

// Level is the protocol level of this build, as a hub and as an agent. At level 2 an agent leaves it
// to the hub to say when pruning is safe. At level 3 it verifies pins.
const Level = 3

// Mismatch says which side is too old for a grant to be followed.
type Mismatch int

// The mismatches.
const (
	Compatible Mismatch = iota
	HubTooOld
	AgentTooOld
)

// Check says whether an agent of this build may follow a grant.
func Check(g *api.Grant) Mismatch {
	switch {
	case g.AgentLevel > Level:
		return AgentTooOld
	case max(g.HubLevel, 1) < Level:
		return HubTooOld
	}
	return Compatible
}

// Needs returns the lowest level at which an agent enforces all of a grant. A field that an agent
// must not ignore raises it here, when that field is set.
func Needs(g *api.Grant) int32 {
	if len(g.Pins) > 0 || g.Artifact != nil || len(g.Copies) > 0 {
		return 3
	}
	if (g.Source.Verify != nil || g.Source.DecryptionSecretName != "") && g.Commit != "" { // The removal of a deleted GitRepo has no commit to check or decrypt.
		return 3
	}
	return 1
}
