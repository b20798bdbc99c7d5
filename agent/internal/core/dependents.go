package core

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// ownersIn returns the owners of each live object that has any.
func ownersIn(findings status.Findings) map[object.ID][]types.UID {
	owners := map[object.ID][]types.UID{}
	for id, finding := range findings {
		if finding.Live == nil {
			continue
		}
		for _, owner := range finding.Live.GetOwnerReferences() {
			owners[id] = append(owners[id], owner.UID)
		}
	}
	return owners
}

// dependentsOf names, for each of the leaving objects, one that a bundle wants and that the garbage
// collector would delete with it. An object goes once all of its owners have.
func dependentsOf(s *State, leaving []record.Entry) map[types.UID]string {
	going := map[types.UID]bool{}
	for _, entry := range leaving {
		going[entry.UID] = true
	}
	dependents := map[types.UID]string{}
	for peer := range s.Facts.Coordinator.peers("") {
		owned := peer.Owners
		if peer.Owner == s.Facts.Self { // The coordinator may not have this turn's findings yet.
			owned = s.Facts.Owners
		}
		for id, owners := range owned {
			if !peer.wants(id) || slices.ContainsFunc(owners, func(uid types.UID) bool { return !going[uid] }) {
				continue
			}
			for _, uid := range owners {
				if known, found := dependents[uid]; !found || id.String() < known {
					dependents[uid] = id.String()
				}
			}
		}
	}
	return dependents
}
