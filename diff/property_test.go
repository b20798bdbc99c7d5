package diff

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

func TestProjectIsIdempotentAndKeepsAllOfGit(t *testing.T) {
	forAll(t, true, func(_ widgets, git, live slot) {
		once := project(live, git, widgetShape)
		same(t, "projected twice", project(once, git, widgetShape), once)
		same(t, "projected onto itself", project(git, git, widgetShape), git)
	})
}

func TestMergingGitLeavesNoDifference(t *testing.T) {
	forAll(t, true, func(_ widgets, git, live slot) {
		merged := merge(live, git, widgetShape)
		if left := differences(merged, git, git, widgetShape); len(left) > 0 {
			t.Fatalf("%s still differs after merging %s into %s", left[0].pointer, encode(git), encode(live))
		}
		same(t, "merged twice", merge(merged, git, widgetShape), merged)
	})
}

func TestAnEditIsFoundExactlyWhereGitSetsTheField(t *testing.T) {
	forAll(t, true, func(w widgets, git, other slot) {
		live := merge(other, git, widgetShape)
		for _, path := range w.someLeaves(live, 8) {
			want := 0
			if lookup(git, widgetShape, path).present {
				want = 1
			}
			found := differences(edited(live, "edited", path), git, git, widgetShape)
			if len(found) != want || want == 1 && found[0].live.value != "edited" {
				t.Fatalf("an edit to %s gave %v, want %d differences from %s", path, found, want, encode(git))
			}
		}
	})
}

func TestADeletedFieldIsFound(t *testing.T) {
	forAll(t, true, func(w widgets, git, other slot) {
		for _, path := range w.someLeaves(git, 4) {
			live := without(merge(other, git, widgetShape), widgetShape, maskOf(path))
			if len(differences(live, git, git, widgetShape)) == 0 {
				t.Fatalf("the deletion of %s from %s was missed", path, encode(git))
			}
		}
	})
}

func TestCarryKeepsHiddenValuesAndLetsGitsChangesLand(t *testing.T) {
	forAll(t, true, func(w widgets, earlier, other slot) {
		paths := w.someLeaves(earlier, 4)
		if len(paths) < 4 {
			return
		}
		hidden, hiddenAndChanged, changed := paths[0], paths[1], paths[2]
		git := edited(earlier, "new", hiddenAndChanged)
		git = edited(git, "newer", changed)
		live := edited(merge(other, earlier, widgetShape), "edited", paths...)
		sent := underRules(t, versions{git: git, live: live, earlier: []slot{earlier}}, ruleFor(git, hidden), ruleFor(git, hiddenAndChanged)).sent
		same(t, "what is sent", sent, edited(git, "edited", hidden))
	})
}

func TestWithdrawRemovesWhatLeftGitUnlessAControllerHasIt(t *testing.T) {
	forAll(t, false, func(w widgets, earlier, git slot) {
		live := clone(earlier)
		live.field("spec").fields()["theirs"] = "x"
		want := clone(git)
		want.field("spec").fields()["theirs"] = "x"
		controllers := fieldpath.NewSet()
		if labels := names(earlier.field("spec").field("labels")); len(labels) > 0 {
			taken := fieldpath.MakePathOrDie("spec", "labels", labels[w.IntN(len(labels))])
			controllers.Insert(taken)
			want = merge(only(live, widgetShape, maskOf(taken)), want, widgetShape)
		}
		same(t, "after the update", merge(withdraw(live, earlier, git, widgetShape, nil, controllers), git, widgetShape), want)
	})
}

func TestAReportedPathSilencesThatDifferenceAlone(t *testing.T) {
	forAll(t, false, func(w widgets, git, other slot) {
		v := versions{git: git, live: edited(merge(other, git, widgetShape), "edited", w.someLeaves(git, 3)...)}
		reported := pathsOf(underRules(t, v).drift())
		if len(reported) == 0 {
			t.Fatalf("no drift between %s and %s", encode(git), encode(v.live))
		}
		for i, path := range reported {
			if left := pathsOf(underRules(t, v, rule.Spec{JSONPointers: []string{path}}).drift()); !slices.Equal(left, slices.Delete(slices.Clone(reported), i, i+1)) {
				t.Fatalf("of %v, a rule for %s leaves %v", reported, path, left)
			}
		}
	})
}

func TestARuleForABlockSilencesAnythingInIt(t *testing.T) {
	forAll(t, true, func(_ widgets, git, live slot) {
		for _, pointer := range []string{"/spec", "/spec/*"} {
			s := underRules(t, versions{git: git, live: live}, rule.Spec{JSONPointers: []string{pointer}})
			if drift := s.drift(); !drift.Empty() {
				t.Fatalf("%s leaves %s", pointer, drift.Patch())
			}
			if left := differences(merge(live, s.sent, widgetShape), live, live, widgetShape); len(left) > 0 {
				t.Fatalf("under %s, an apply would change %s", pointer, left[0].pointer)
			}
		}
	})
}

func TestNoSecretValueIsReported(t *testing.T) {
	forAll(t, true, func(w widgets, _, _ slot) {
		secret := func() slot {
			return some(fields{"data": w.texts(), "metadata": fields{"annotations": w.texts()}})
		}
		s := &subject{ref: object.Ref{APIVersion: "v1", Kind: "Secret", Name: "s"}, live: secret()}
		desired := secret()
		if text := fmt.Sprint(s.report(desired, desired)); strings.Contains(text, "v") || !strings.Contains(text, redact.Hidden) {
			t.Fatalf("the report of a Secret is %s", text)
		}
	})
}
