package bundle

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

const (
	firstMatch = "FirstMatch"
	allMatches = "AllMatches"
)

var states = []string{"Ready", "NotReady", "Modified", "OutOfSync", "WaitApplied", "ErrApplied", "Pending"}

// topLevelOnly lists the keys that Fleet accepts in a customization and then ignores.
var topLevelOnly = [][]any{
	{"createNamespace"}, {"deleteCRDResources"}, {"deleteNamespace"}, {"ignore"},
	{"helm", "maxHistory"}, {"helm", "skipSchemaValidation"}, {"helm", "disableDependencyUpdate"},
}

// validator checks the values in an options file. It keeps the first error.
type validator struct {
	document *yamlfile.Document
	warnings []error
	err      error
}

func (v *validator) message(at []any, format string, args []any) error {
	return v.document.Errorf(at, "%s: "+format, append([]any{yamlfile.PathString(at)}, args...)...)
}

func (v *validator) fail(at []any, format string, args ...any) {
	if v.err == nil {
		v.err = v.message(at, format, args)
	}
}

func (v *validator) warn(at []any, format string, args ...any) {
	v.warnings = append(v.warnings, v.message(at, format, args))
}

func (v *validator) file(f *fleetYAML) {
	v.name([]any{"name"}, f.Name, validation.IsDNS1123Subdomain)
	v.labels([]any{"labels"}, f.Labels)
	if f.TargetCustomizationMode != "" {
		v.oneOf([]any{"targetCustomizationMode"}, f.TargetCustomizationMode, []string{firstMatch, allMatches})
	}
	if len(f.ImageScans) > 0 {
		v.warn([]any{"imageScans"}, "not supported; no image tag is written to git")
	}
	for i, dependency := range f.DependsOn {
		v.dependency([]any{"dependsOn", i}, dependency)
	}
	for _, s := range f.allSettings() {
		v.settings(s)
	}
	for _, c := range f.customizations() {
		v.target(c.at, c.Target)
		for _, key := range topLevelOnly {
			if v.document.Has(c.key(key...)...) {
				v.warn(c.key(key...), "has no effect in a customization; set it at the top level")
			}
		}
	}
	for i, target := range f.OverrideTargets {
		v.target([]any{"overrideTargets", i}, target)
	}
	if f.RolloutStrategy != nil {
		v.rollout(f.RolloutStrategy)
	}
}

func (v *validator) settings(s *settings) {
	v.name(s.key("namespace"), s.Namespace, validation.IsDNS1123Label)
	v.name(s.key("defaultNamespace"), s.DefaultNamespace, validation.IsDNS1123Label)
	v.name(s.key("serviceAccount"), s.ServiceAccount, validation.IsDNS1123Subdomain)
	v.name(s.key("helm", "releaseName"), s.Helm.ReleaseName, validation.IsDNS1123Subdomain)
	if len(s.Helm.ReleaseName) > maxName {
		v.fail(s.key("helm", "releaseName"), "Helm allows at most %d characters", maxName)
	}
	v.warnings = append(v.warnings, v.document.RespelledVersions(s.key("helm", "values")...)...)
	v.labels(s.key("namespaceLabels"), s.NamespaceLabels)
	for i, spec := range s.Diff.ComparePatches {
		v.rule(s.key("diff", "comparePatches", i), spec)
	}
	for i, condition := range s.Ignore.Conditions {
		if len(condition) == 0 {
			v.warn(s.key("ignore", "conditions", i), "the entry is empty; give it a type, status or reason")
		}
	}
	for i, from := range s.Helm.ValuesFrom {
		sources := from.sources("")
		if len(sources) == 0 || slices.ContainsFunc(sources, func(source valuesSource) bool { return source.Name == "" }) {
			v.fail(s.key("helm", "valuesFrom", i), "needs a configMapKeyRef or a secretKeyRef with a name")
		}
	}
	v.resources(s)
	if s.CorrectDrift != nil && s.CorrectDrift.KeepFailHistory {
		v.warn(s.key("correctDrift", "keepFailHistory"), "has no effect; a correction makes no Helm revision")
	}
}

func (v *validator) rule(at []any, spec rule.Spec) {
	_, err := rule.Compile(spec)
	fault, found := errors.AsType[*rule.Error](err)
	if !found {
		return
	}
	if fault.Key != "" {
		at = yamlfile.Extend(at, fault.Key)
		if fault.Index >= 0 {
			at = yamlfile.Extend(at, fault.Index)
		}
	}
	v.fail(at, "%w", fault.Err)
}

func (v *validator) dependency(at []any, d Dependency) {
	if d.Name == "" && d.Selector == nil {
		v.fail(at, "needs a name or a selector")
	}
	v.selector(yamlfile.Extend(at, "selector"), d.Selector)
	for i, state := range d.AcceptedStates {
		v.oneOf(yamlfile.Extend(at, "acceptedStates", i), state, states)
	}
}

func (v *validator) target(at []any, t Target) {
	if t.isEmpty() {
		v.warn(at, "matches no cluster, because it has no criterion; to match all, write clusterSelector: {}")
	}
	v.selector(yamlfile.Extend(at, "clusterSelector"), t.ClusterSelector)
	v.selector(yamlfile.Extend(at, "clusterGroupSelector"), t.ClusterGroupSelector)
}

func (v *validator) rollout(r *RolloutStrategy) {
	v.amount([]any{"rolloutStrategy", "maxUnavailable"}, r.MaxUnavailable)
	v.amount([]any{"rolloutStrategy", "maxUnavailablePartitions"}, r.MaxUnavailablePartitions)
	v.amount([]any{"rolloutStrategy", "autoPartitionSize"}, r.AutoPartitionSize)
	if r.MinReadySeconds != nil && *r.MinReadySeconds < 0 {
		v.fail([]any{"rolloutStrategy", "minReadySeconds"}, "must not be negative")
	}
	if r.ProgressDeadlineSeconds != nil && *r.ProgressDeadlineSeconds < 1 {
		v.fail([]any{"rolloutStrategy", "progressDeadlineSeconds"}, "must be at least 1; leave it out for the default of 600")
	}
	if r.MaxNew != nil && *r.MaxNew < 1 {
		v.fail([]any{"rolloutStrategy", "maxNew"}, "must be at least 1; to hold the bundle back, set paused: true")
	}
	for i, partition := range r.Partitions {
		at := []any{"rolloutStrategy", "partitions", i}
		v.target(at, partition.Target)
		v.amount(yamlfile.Extend(at, "maxUnavailable"), partition.MaxUnavailable)
	}
}

var amount = regexp.MustCompile(`^\d+(\.\d+)?%$|^\d+$`)

func (v *validator) amount(at []any, value *intstr.IntOrString) {
	if value != nil && value.Type == intstr.String && !amount.MatchString(value.StrVal) {
		v.fail(at, "%q is neither a number nor a percentage such as 25%%", value.StrVal)
	}
}

func (v *validator) selector(at []any, selector *metav1.LabelSelector) {
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		v.fail(at, "%w", err)
	}
}

func (v *validator) labels(at []any, labels map[string]string) {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		v.name(yamlfile.Extend(at, key), key, validation.IsQualifiedName)
		v.name(yamlfile.Extend(at, key), labels[key], validation.IsValidLabelValue)
	}
}

func (v *validator) name(at []any, name string, check func(string) []string) {
	if faults := check(name); name != "" && len(faults) > 0 {
		cause, _, _ := strings.Cut(faults[0], " (e.g.")
		v.fail(at, "%q is not valid: %s", name, cause)
	}
}

func (v *validator) oneOf(at []any, value string, allowed []string) {
	if !slices.Contains(allowed, value) {
		v.fail(at, "%q is not one of %s", value, strings.Join(allowed, ", "))
	}
}
