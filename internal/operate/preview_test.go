package operate

import (
	"context"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// atGeneration lists nothing, and finds every object at one generation.
type atGeneration int64

func (g atGeneration) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	into.SetGeneration(int64(g))
	return nil
}

func (atGeneration) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

// With an equal digest, the page would take a second pause after a resume for a double click.
func TestAnActionOutdatesAConfirmationWhereNothingIsDeployed(t *testing.T) {
	for _, kind := range []Kind{Repo, Bundle, Cluster} {
		target := Target{Kind: kind, Namespace: "fleet", Name: "new"}
		p, err := ReadPreview(t.Context(), atGeneration(1), target, "")
		if err != nil {
			t.Fatal(err)
		}
		for generation, holds := range map[atGeneration]bool{1: true, 3: false} {
			if _, err := Confirm(t.Context(), generation, target, "", api.ActionPause, p.Digest(api.ActionPause)); (err == nil) != holds {
				t.Errorf("%s at generation %d: %v", kind, generation, err)
			}
		}
	}
}
