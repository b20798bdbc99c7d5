package helm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/plumbline-gitops/plumbline/bundle/internal/objectfile"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

var events = []release.HookEvent{
	release.HookPreInstall, release.HookPostInstall, release.HookPreUpgrade, release.HookPostUpgrade,
	release.HookPreRollback, release.HookPostRollback, release.HookPreDelete, release.HookPostDelete, release.HookTest,
}

// TakeHooks removes the hooks from a set and returns them. Like Helm, it drops an object with an
// event that it does not know, but it adds a warning.
func TakeHooks(set *objectfile.Set) []manifest.Hook {
	var hooks []manifest.Hook
	var objects []manifest.Object
	for _, object := range set.Objects {
		metadata, _ := object.Object["metadata"].(map[string]any)
		annotations, _ := metadata["annotations"].(map[string]any)
		if !object.IsHook() {
			objects = append(objects, object)
			continue
		}
		hook := manifest.Hook{Object: object, Events: words(annotations[release.HookAnnotation]), DeletePolicies: words(annotations[release.HookDeleteAnnotation])}
		if len(hook.DeletePolicies) == 0 {
			hook.DeletePolicies = []string{release.HookBeforeHookCreation.String()}
		}
		if i := slices.Index(hook.Events, "test-success"); i >= 0 {
			hook.Events[i] = release.HookTest.String()
		}
		if len(hook.Events) == 0 || slices.ContainsFunc(hook.Events, func(event string) bool { return !slices.Contains(events, release.HookEvent(event)) }) {
			set.Warnings = append(set.Warnings, yamlfile.Errorf(object.File, object.Line, "%s %s is skipped: Helm does not know the hook %q", object.GetKind(), object.GetName(), strings.Join(hook.Events, ",")))
			continue
		}
		weight, _ := annotations[release.HookWeightAnnotation].(string)
		hook.Weight, _ = strconv.Atoi(weight) // Helm takes anything else as zero.
		hooks = append(hooks, hook)
	}
	set.Objects = objects
	return hooks
}

func isTest(document *yamlfile.Document) bool {
	events := words(document.Spelling("metadata", "annotations", release.HookAnnotation))
	return len(events) > 0 && !slices.ContainsFunc(events, func(event string) bool { return !strings.HasPrefix(event, "test") })
}

func words(annotation any) []string {
	text, _ := annotation.(string)
	return strings.Fields(strings.ToLower(strings.ReplaceAll(text, ",", " ")))
}

// SortHooks orders hooks as Helm runs them: by weight, then name, then kind.
func SortHooks(hooks []manifest.Hook) {
	slices.SortStableFunc(hooks, func(a, b manifest.Hook) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), strings.Compare(a.GetName(), b.GetName()), byKind(a.Object, b.Object))
	})
}

// byKind is Helm's order of installation. Kinds that it does not list come last, by name.
func byKind(a, b manifest.Object) int {
	rank := func(kind string) int {
		if i := slices.Index(releaseutil.InstallOrder, kind); i >= 0 {
			return i
		}
		return len(releaseutil.InstallOrder)
	}
	return cmp.Or(cmp.Compare(rank(a.GetKind()), rank(b.GetKind())), strings.Compare(a.GetKind(), b.GetKind()))
}
