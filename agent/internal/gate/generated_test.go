package gate

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

func TestAGeneratedSecretStaysWithTheClaims(t *testing.T) {
	named := func(name string) edit { return withData(func(d *Data) { d.Live.SetName(name) }) }
	for name, c := range map[string]struct {
		edits []edit
		want  Outcome
	}{
		"no claim is left":        {nil, Proven},
		"a claim of the bundle":   {[]edit{named("data")}, Protected},
		"a claim from a template": {[]edit{named("data-db-0")}, Protected},
		"a claim of its resource": {[]edit{named("made"), func(r *Request) { r.Storage.Owners = []types.UID{"other"} }}, Protected},
		"a stranger's claim":      {[]edit{named("data-db-other-0")}, Proven},
		"a Secret from git":       {[]edit{named("data"), func(r *Request) { r.Entry.Generated = false }}, Proven},
		"the Secret is allowed":   {[]edit{named("data"), annotated(PruneAnnotation, "true")}, Proven},
		"the claim is allowed":    {[]edit{withData(func(d *Data) { annotate(d.Live, PruneAnnotation, "true") })}, Proven},
		"the claim is going":      {[]edit{withData(func(d *Data) { d.Live.SetDeletionTimestamp(&metav1.Time{Time: noon}) })}, Proven},
	} {
		r := request(Prune, object.SecretRef("shop", "db"))
		r.Entry.Generated = true
		r.Storage = record.Storage{Claims: []object.ID{claim.ID()}, Templates: []object.ID{{Kind: claim.Kind, Namespace: "shop", Name: "data-db-"}}}
		for _, change := range c.edits {
			change(&r)
		}
		if _, got := Decide(r); got.Outcome != c.want || c.want == Protected && !strings.Contains(got.Reason, "generated values") {
			t.Errorf("%s: got %+v, want outcome %d", name, got, c.want)
		}
	}
}
