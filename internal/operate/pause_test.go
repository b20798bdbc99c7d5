package operate

import (
	"strings"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestTargetsThatDoNotMatchAreNotCalledAPause(t *testing.T) {
	held := api.BundleDeploymentStatus{Message: "the GitRepo's targets do not match this cluster"}
	if why := whyHeld(api.GitRepoSpec{Targets: []api.Target{{ClusterGroup: "shops"}}}, held); why != "held: "+held.Message {
		t.Errorf("with targets: %q", why)
	}
	if why := whyHeld(api.GitRepoSpec{}, api.BundleDeploymentStatus{}); !strings.Contains(why, "fleet.yaml") {
		t.Errorf("without targets: %q", why)
	}
}
