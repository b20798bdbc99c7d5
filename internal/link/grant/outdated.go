package grant

import (
	"crypto/sha256"
	"slices"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// tag stands for a bundle's name, because one commit may change a thousand bundles.
type tag [4]byte

func tagOf(bundle string) tag {
	sum := sha256.Sum256([]byte(bundle))
	return tag(sum[:])
}

// Outdate adds a bundle to an artifact's Outdated.
func Outdate(a *api.Artifact, bundle string) {
	t := tagOf(bundle)
	a.Outdated = append(a.Outdated, t[:]...)
}

// Outdated is a set of the bundles that artifacts call outdated.
type Outdated map[tag]bool

// Add enters those of an artifact, which may be nil.
func (o Outdated) Add(a *api.Artifact) {
	if a == nil {
		return
	}
	for chunk := range slices.Chunk(a.Outdated, len(tag{})) {
		var t tag
		copy(t[:], chunk)
		o[t] = true
	}
}

// Has reports whether a bundle is in the set.
func (o Outdated) Has(bundle string) bool { return o[tagOf(bundle)] }
