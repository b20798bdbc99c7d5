package crds

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/plumbline-gitops/plumbline/diff/object"
)

// digests holds each definition's spec at its newest revision.
var digests = map[string]string{
	"BundleDeployment 6":    "f933e4bf8f84",
	"Bundle 6":              "272354d634c5",
	"ClusterGroup 3":        "0e1ebfa8cdc0",
	"ClusterRegistration 1": "57a54cf99940",
	"Cluster 4":             "b245e7e0d3b1",
	"GitRepo 6":             "0c359c17ab4a",
	"History 1":             "c9032bf481c5",
}

// An installed definition is replaced only by a higher revision, and would prune a field that it lacks.
func TestAChangedDefinitionHasANewRevision(t *testing.T) {
	entries, err := files.ReadDir(".")
	if err != nil || len(entries) != len(digests) {
		t.Errorf("there are %d definitions and %d digests: %v", len(entries), len(digests), err)
	}
	for _, entry := range entries {
		text, err := files.ReadFile(entry.Name())
		if err != nil {
			t.Fatal(err)
		}
		crd := &object.Object{}
		if err := yaml.Unmarshal(text, &crd.Object); err != nil {
			t.Fatal(err)
		}
		spec, err := json.Marshal(crd.Object["spec"])
		if err != nil {
			t.Fatal(err)
		}
		name, digest := fmt.Sprint(object.Defines(crd).Kind, " ", revision(crd)), fmt.Sprintf("%.6x", sha256.Sum256(spec))
		if digests[name] != digest {
			t.Errorf("%q: %q, is not on the list; after a change, raise %s in api/v1alpha1 and then list it", name, digest, revisionAnnotation)
		}
	}
}
