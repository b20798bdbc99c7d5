package bundle

import (
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/diff/rule"
	"github.com/plumbline-gitops/plumbline/internal/yamlfile"
)

// fleetYAML is a bundle's options file.
type fleetYAML struct {
	settings
	Name                    string            `json:"name"`
	Labels                  map[string]string `json:"labels"`
	Paused                  bool              `json:"paused"`
	DependsOn               []Dependency      `json:"dependsOn"`
	Targets                 []customization   `json:"targets"`
	TargetCustomizations    []customization   `json:"targetCustomizations"`
	TargetCustomizationMode string            `json:"targetCustomizationMode"`
	OverrideTargets         []Target          `json:"overrideTargets"`
	RolloutStrategy         *RolloutStrategy  `json:"rolloutStrategy"`
	ImageScans              []any             `json:"imageScans"`

	document *yamlfile.Document
}

type customization struct {
	Target
	settings
	DoNotDeploy bool `json:"doNotDeploy"`
}

// settings are the keys that the top level and a customization have in common.
type settings struct {
	DefaultNamespace     string            `json:"defaultNamespace"`
	Namespace            string            `json:"namespace"`
	CreateNamespace      *bool             `json:"createNamespace"`
	NamespaceLabels      map[string]string `json:"namespaceLabels"`
	NamespaceAnnotations map[string]string `json:"namespaceAnnotations"`
	ServiceAccount       string            `json:"serviceAccount"`
	ForceSyncGeneration  int64             `json:"forceSyncGeneration"`
	KeepResources        bool              `json:"keepResources"`
	DeleteCRDResources   bool              `json:"deleteCRDResources"`
	DeleteNamespace      bool              `json:"deleteNamespace"`
	AllowEmpty           bool              `json:"allowEmpty"`
	CorrectDrift         *struct {
		CorrectDrift
		KeepFailHistory bool `json:"keepFailHistory"`
	} `json:"correctDrift"`
	Ignore struct {
		Conditions []map[string]string `json:"conditions"`
	} `json:"ignore"`
	Diff struct {
		ComparePatches []rule.Spec `json:"comparePatches"`
		Strict         bool        `json:"strict"`
	} `json:"diff"`
	Kustomize struct {
		Dir string `json:"dir"`
	} `json:"kustomize"`
	YAML struct {
		Overlays []string `json:"overlays"`
	} `json:"yaml"`
	Helm                helmSettings `json:"helm"`
	DownstreamResources []Resource   `json:"downstreamResources"`

	// at is where these settings stand in the file.
	at []any
}

type helmSettings struct {
	Chart                   string            `json:"chart"`
	Repo                    string            `json:"repo"`
	Version                 string            `json:"version"`
	ReleaseName             string            `json:"releaseName"`
	Values                  map[string]any    `json:"values"`
	ValuesFiles             []string          `json:"valuesFiles"`
	TemplateValues          map[string]string `json:"templateValues"`
	ValuesFrom              []valuesFrom      `json:"valuesFrom"`
	TimeoutSeconds          int               `json:"timeoutSeconds"`
	WaitForJobs             bool              `json:"waitForJobs"`
	MaxHistory              int               `json:"maxHistory"`
	Redraw                  int64             `json:"redraw"`
	Atomic                  bool              `json:"atomic"`
	Force                   bool              `json:"force"`
	TakeOwnership           bool              `json:"takeOwnership"`
	DisablePreProcess       bool              `json:"disablePreProcess"`
	DisableDNS              bool              `json:"disableDNS"`
	SkipSchemaValidation    bool              `json:"skipSchemaValidation"`
	DisableDependencyUpdate bool              `json:"disableDependencyUpdate"`
}

type valuesFrom struct {
	ConfigMapKeyRef *keyRef `json:"configMapKeyRef"`
	SecretKeyRef    *keyRef `json:"secretKeyRef"`
}

type keyRef struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Key       string `json:"key"`
}

// parseFleetYAML reads and checks an options file. It returns the warnings even with an error.
func parseFleetYAML(budget *yamlfile.Budget, file string, data []byte) (*fleetYAML, []error, error) {
	document, err := budget.ParseOne(file, data)
	if err != nil {
		return nil, nil, err
	}
	f := &fleetYAML{document: document}
	document.LenientUnder = "values"
	document.Essential = f.choosesClusters
	unknown, err := document.Decode(f)
	if err != nil {
		return nil, nil, err
	}
	for i := range f.Targets {
		f.Targets[i].at = []any{"targets", i}
	}
	for i := range f.TargetCustomizations {
		f.TargetCustomizations[i].at = []any{"targetCustomizations", i}
	}
	v := &validator{document: document, warnings: append(unknown, document.Warnings...)}
	v.file(f)
	return f, v.warnings, v.err
}

var (
	// choosingKeys decide which clusters get what, and when.
	choosingKeys = []string{
		"clusterName", "clusterSelector", "clusterGroup", "clusterGroupSelector", "doNotDeploy",
		"targets", "targetCustomizations", "targetCustomizationMode", "overrideTargets", "rolloutStrategy", "partitions",
	}
	// closedKeys hold nothing but keys that choose, at any depth.
	closedKeys = []string{"clusterSelector", "clusterGroupSelector", "selector", "overrideTargets", "rolloutStrategy"}
)

// choosesClusters reports whether an unknown key was written to decide who gets what. Without it, a
// selector would match everybody, a target nobody, or a rollout have no limit, so it cannot be passed over as other keys are.
func (f *fleetYAML) choosesClusters(parent []any, key, meant string) bool {
	meant, _, _ = strings.Cut(meant, ".")
	misplaced := isOneOf(key, choosingKeys...)
	misspelt := isOneOf(meant, choosingKeys...) || isOneOf(meant, closedKeys...)
	if misplaced || misspelt {
		return true
	}
	if len(parent) == 2 && isOneOf(parent[0], "targets", "targetCustomizations") {
		// A customization holds options too. The key is taken for a criterion if there is no other, if it
		// holds a selector, or if it may have slipped out of one.
		return !f.hasAny(parent, "clusterName", "clusterSelector", "clusterGroup", "clusterGroupSelector") ||
			f.hasAny(yamlfile.Extend(parent, key), "matchLabels", "matchExpressions") ||
			f.hasBlankSelector(parent)
	}
	return slices.ContainsFunc(parent, func(step any) bool { return isOneOf(step, closedKeys...) })
}

func isOneOf(step any, keys ...string) bool {
	name, _ := step.(string)
	return slices.ContainsFunc(keys, func(key string) bool { return strings.EqualFold(key, name) })
}

// hasAny reports whether the mapping at a path has one of the keys.
func (f *fleetYAML) hasAny(at []any, keys ...string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return f.document.Has(yamlfile.Extend(at, key)...) })
}

// hasBlankSelector reports whether the entry at a path begins a selector, or its labels, and gives it no value.
func (f *fleetYAML) hasBlankSelector(entry []any) bool {
	return slices.ContainsFunc([]string{"clusterSelector", "clusterGroupSelector"}, func(key string) bool {
		selector := yamlfile.Extend(entry, key)
		return f.document.IsNull(selector...) || f.document.IsNull(yamlfile.Extend(selector, "matchLabels")...)
	})
}

// customizations returns the entries of targets and then those of targetCustomizations.
func (f *fleetYAML) customizations() []*customization {
	var all []*customization
	for _, list := range [][]customization{f.Targets, f.TargetCustomizations} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

// allSettings returns the top level's settings and those of every customization.
func (f *fleetYAML) allSettings() []*settings {
	all := []*settings{&f.settings}
	for _, c := range f.customizations() {
		all = append(all, &c.settings)
	}
	return all
}

// key returns the path of a key of these settings.
func (s *settings) key(steps ...any) []any { return yamlfile.Extend(s.at, steps...) }
