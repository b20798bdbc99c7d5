package grant

import (
	"fmt"
	"testing"
	"testing/fstest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
)

// A hub asks one scan about every cluster, and an agent asks its own about one. They must agree.
func TestOfferDoesNotDependOnEarlierClusters(t *testing.T) {
	const prod = "clusterSelector: {matchLabels: {env: prod}}"
	for name, c := range map[string]struct {
		options  string
		distinct int
	}{
		"plain":          {"{}", 1},
		"customized":     {"targetCustomizations: [{" + prod + ", helm: {values: {size: large}}}]", 2},
		"overridden":     {"overrideTargets: [{" + prod + "}]", 2},
		"left out":       {"targetCustomizations: [{clusterName: edge-1, doNotDeploy: true}]", 2},
		"template":       {"helm: {values: {where: '${ .ClusterName }'}}", 4},
		"templateValues": {"helm: {templateValues: {where: '${ .ClusterName }'}}", 4},
		"values file":    {"helm: {valuesFiles: [named.yaml]}", 4},
		"label":          {"helm: {values: {where: global.fleet.clusterLabels.env}}", 2},
		"for some":       {"targetCustomizations: [{" + prod + ", helm: {values: {where: '${ .ClusterName }'}}}]", 3},
	} {
		tree := fstest.MapFS{}
		for file, text := range map[string]string{
			"fleet.yaml": c.options, "Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}", "named.yaml": "where: ${ .ClusterName }",
		} {
			tree["web/"+file] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
		scan := func() *Offers {
			s, err := bundle.Discover(t.Context(), tree, bundle.Repo{Name: "shop"})
			if err != nil || len(s.Bundles) != 1 || s.Bundles[0].Err != nil {
				t.Fatalf("%s: %v, %+v", name, err, s)
			}
			return NewOffers(api.GitRepoSpec{Targets: []api.Target{{ClusterSelector: &metav1.LabelSelector{}}}}, s.Bundles[0], nil)
		}
		hub, offers := scan(), map[Offer]bool{}
		for i, env := range []string{"test", "test", "prod", "prod"} {
			cluster := api.ClusterDescription{Name: fmt.Sprint("edge-", i), Labels: map[string]string{"env": env}}
			offer := hub.To(t.Context(), NewRecipient(cluster))
			if offers[offer] = true; offer != scan().To(t.Context(), NewRecipient(cluster)) {
				t.Errorf("%s: the hub and the agent of %s disagree", name, cluster.Name)
			}
		}
		if len(offers) != c.distinct {
			t.Errorf("%s: %d distinct offers, want %d", name, len(offers), c.distinct)
		}
	}
}

func TestAnyAgentRemovesADeletedGitRepoThatDecrypts(t *testing.T) {
	for commit, want := range map[string]int32{"c1": 3, "": 1} {
		if got := Needs(&api.Grant{Commit: commit, Source: api.GitRepoSpec{DecryptionSecretName: "keys"}}); got != want {
			t.Errorf("commit %q needs level %d, want %d", commit, got, want)
		}
	}
}
