package record

import (
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// Draw holds the random values of one commit's render.
type Draw struct {
	Commit string `json:"commit,omitempty"`
	// Seen is when a hub first saw the commit.
	Seen time.Time `json:"seen,omitzero"`
	bundle.Drawn
}

// Storage says which claims are a bundle's, even when they are not in its inventory.
type Storage struct {
	Claims []object.ID `json:"claims,omitempty"`
	// Templates names the claims that StatefulSets make, up to the ordinal.
	Templates []object.ID `json:"templates,omitempty"`
	// Owners are its custom resources, for which an operator may make claims.
	Owners []types.UID `json:"owners,omitempty"`
}

// Names reports whether a claim is in Claims, or is made from one of Templates.
func (s Storage) Names(claim object.ID) bool {
	for _, id := range s.Claims {
		if id == claim {
			return true
		}
	}
	for _, template := range s.Templates {
		ordinal, found := strings.CutPrefix(claim.Name, template.Name)
		if _, err := strconv.ParseUint(ordinal, 10, 32); found && err == nil && template.Namespace == claim.Namespace {
			return true
		}
	}
	return false
}
