package diff

import (
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"
)

func TestRepairReachesOnlyNamedFieldsAndTheirSiblings(t *testing.T) {
	s := underRules(t, versions{
		git:  parse(t, "spec: {probe: {exec: a}, env: [{name: A, from: x}]}"),
		live: parse(t, "spec: {replicas: 8, size: 1, probe: {http: b, period: 1}, env: [{name: A, value: v}, {name: B}]}"),
	})
	s.owners = owners{{role: controller, set: fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "replicas"))}}
	merged := s.updated()
	for name, want := range map[string]string{
		"spec.probe.http":   "[[.spec.probe.http] [.spec.probe.http .spec.probe.period]]",
		"spec.probe.exec":   "[[.spec.probe.http .spec.probe.period]]",
		"spec.probe.absent": "[[.spec.probe.http .spec.probe.period]]",
		"spec.env[0].from":  `[[.spec.env[name="A"].value] [.spec.env[name="A"].value .spec.env[name="B"]]]`,
		"spec.replicas":     `[[.spec.env[name="A"].value .spec.env[name="B"] .spec.probe.http .spec.probe.period .spec.size]]`,
		"":                  "[]",
	} {
		objection := apierrors.NewInvalid(schema.GroupKind{}, "w", field.ErrorList{{Type: field.ErrorTypeForbidden, Field: name}})
		if got := fmt.Sprint(s.suspects(merged, s.named(merged, objection))); got != want {
			t.Errorf("around %q: got %s, want %s", name, got, want)
		}
	}
}

func TestRepairTakesFromAControllerOnlyWhatWasGits(t *testing.T) {
	const port, probe = "spec: {ports: [{port: 80}]}", "spec: {probe: {http: a}}"
	for name, c := range map[string]struct {
		earlier, git, live string
		proven             bool
		suspects           int
	}{
		"a block that left git":          {"spec: {env: [{name: A}]}", "{}", "spec: {ca: x}", true, 1},
		"a block that git never had":     {"{}", "{}", "spec: {ca: x}", false, 0},
		"an entry in the place of git's": {port, port, "spec: {ports: [{port: 81}]}", false, 1},
		"an entry beside git's":          {port, port, "spec: {ports: [{port: 80}, {port: 81}]}", false, 0},
		"a field in the place of git's":  {probe, probe, "spec: {probe: {exec: b}}", false, 1},
		"the same, by a controller":      {probe, probe, "spec: {probe: {exec: b}}", true, 0},
		"a field that came before git's": {"spec: {}", probe, "spec: {probe: {exec: b}}", false, 0},
	} {
		s := underRules(t, versions{git: parse(t, c.git), live: parse(t, c.live), earlier: []slot{parse(t, c.earlier)}})
		s.owners = owners{{role: controller, proven: c.proven, set: fieldpath.NewSet(s.removable(s.live, fieldpath.NewSet())...)}}
		if got := s.suspects(s.live, []namedField{{path: fieldpath.MakePathOrDie("spec"), siblings: 1}}); len(got) != c.suspects {
			t.Errorf("%s: got %v, want %d", name, got, c.suspects)
		}
	}
}

func TestOnlyAdmissionsVersionOfAnUnchangedValueIsKept(t *testing.T) {
	const inGit, admitted = "spec: {selector: {a: b}}", "spec: {selector: {a: b, c: d}}"
	selector := fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "selector"))
	ours, theirs := owner{manager: "plumbline", set: selector}, owner{manager: "kubectl-edit", set: selector}
	for name, c := range map[string]struct {
		earlier []slot
		owners  owners
		want    string
	}{
		"unchanged":               {[]slot{parse(t, inGit)}, owners{ours}, admitted},
		"changed in git":          {[]slot{parse(t, admitted)}, owners{ours}, inGit},
		"edited":                  {[]slot{parse(t, inGit)}, owners{ours, theirs}, inGit},
		"without earlier version": {nil, owners{ours}, inGit},
	} {
		s := underRules(t, versions{git: parse(t, inGit), live: parse(t, admitted), earlier: c.earlier})
		s.owners = c.owners
		if got := s.asAdmitted(s.updated()); !got.equal(parse(t, c.want)) {
			t.Errorf("%s: got %s, want %s", name, encode(got), c.want)
		}
	}
}
