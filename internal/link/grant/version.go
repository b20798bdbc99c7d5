package grant

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

// versioned holds the options that are part of a grant's version. Its JSON is stored data: hubs and
// agents of different releases compare its digest, and a difference rolls the bundle out again.
// So it shares no type with the options, its names and their order are fixed, and a new field
// must be left out when it is empty.
type versioned struct {
	Labels               map[string]string     `json:"labels,omitempty"`
	ReleaseName          string                `json:"releaseName,omitempty"`
	Namespace            string                `json:"namespace,omitempty"`
	ForceNamespace       bool                  `json:"forceNamespace,omitempty"`
	CreateNamespace      bool                  `json:"createNamespace,omitempty"`
	NamespaceLabels      map[string]string     `json:"namespaceLabels,omitempty"`
	NamespaceAnnotations map[string]string     `json:"namespaceAnnotations,omitempty"`
	ServiceAccount       string                `json:"serviceAccount,omitempty"`
	ForceSyncGeneration  int64                 `json:"forceSyncGeneration,omitempty"`
	KeepResources        bool                  `json:"keepResources,omitempty"`
	DeleteCRDResources   bool                  `json:"deleteCRDResources,omitempty"`
	DeleteNamespace      bool                  `json:"deleteNamespace,omitempty"`
	AllowEmpty           bool                  `json:"allowEmpty,omitempty"`
	CorrectDrift         versionedCorrection   `json:"correctDrift,omitzero"`
	DependsOn            []versionedDependency `json:"dependsOn,omitempty"`
	IgnoreConditions     []map[string]string   `json:"ignoreConditions,omitempty"`
	ComparePatches       []versionedRule       `json:"comparePatches,omitempty"`
	Strict               bool                  `json:"strict,omitempty"`
	TakeOwnership        bool                  `json:"takeOwnership,omitempty"`
	Force                bool                  `json:"force,omitempty"`
	Atomic               bool                  `json:"atomic,omitempty"`
	WaitForJobs          bool                  `json:"waitForJobs,omitempty"`
	TimeoutSeconds       int                   `json:"timeoutSeconds,omitempty"`
	MaxHistory           int                   `json:"maxHistory,omitempty"`
	DownstreamResources  string                `json:"downstreamResources,omitempty"`
}

type versionedCorrection struct {
	Enabled bool `json:"enabled,omitempty"`
	Force   bool `json:"force,omitempty"`
}

type versionedDependency struct {
	Name string `json:"name,omitempty"`
	// Selector's JSON is fixed by Kubernetes.
	Selector       *metav1.LabelSelector `json:"selector,omitempty"`
	AcceptedStates []string              `json:"acceptedStates,omitempty"`
}

type versionedRule struct {
	APIVersion   string               `json:"apiVersion,omitempty"`
	Kind         string               `json:"kind,omitempty"`
	Namespace    string               `json:"namespace,omitempty"`
	Name         string               `json:"name,omitempty"`
	Operations   []versionedOperation `json:"operations,omitempty"`
	JSONPointers []string             `json:"jsonPointers,omitempty"`
	Managers     []string             `json:"managers,omitempty"`
}

type versionedOperation struct {
	Op    string          `json:"op,omitempty"`
	Path  string          `json:"path,omitempty"`
	From  string          `json:"from,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
}

// contentDigest identifies a deployment by its options and by the digest of its inputs.
func contentDigest(o bundle.Options, inputs string) string {
	v := versioned{
		Labels:               o.Labels,
		ReleaseName:          o.ReleaseName,
		Namespace:            o.Namespace,
		ForceNamespace:       o.ForceNamespace,
		CreateNamespace:      o.CreateNamespace,
		NamespaceLabels:      o.NamespaceLabels,
		NamespaceAnnotations: o.NamespaceAnnotations,
		ServiceAccount:       o.ServiceAccount,
		ForceSyncGeneration:  o.ForceSyncGeneration,
		KeepResources:        o.KeepResources,
		DeleteCRDResources:   o.DeleteCRDResources,
		DeleteNamespace:      o.DeleteNamespace,
		AllowEmpty:           o.AllowEmpty,
		CorrectDrift:         versionedCorrection{Enabled: o.CorrectDrift.Enabled, Force: o.CorrectDrift.Force},
		IgnoreConditions:     o.IgnoreConditions,
		Strict:               o.Strict,
		TakeOwnership:        o.TakeOwnership,
		Force:                o.Force,
		Atomic:               o.Atomic,
		WaitForJobs:          o.WaitForJobs,
		TimeoutSeconds:       o.TimeoutSeconds,
		MaxHistory:           o.MaxHistory,
		DownstreamResources:  spellResources(o.DownstreamResources),
	}
	for _, d := range o.DependsOn {
		v.DependsOn = append(v.DependsOn, versionedDependency{Name: d.Name, Selector: d.Selector, AcceptedStates: d.AcceptedStates})
	}
	for _, spec := range o.ComparePatches {
		v.ComparePatches = append(v.ComparePatches, newVersionedRule(spec))
	}
	text, _ := json.Marshal(v) // It is plain data.
	return object.Digest(append(text, inputs...))
}

func newVersionedRule(spec rule.Spec) versionedRule {
	r := versionedRule{
		APIVersion: spec.APIVersion, Kind: spec.Kind, Namespace: spec.Namespace, Name: spec.Name,
		JSONPointers: spec.JSONPointers, Managers: spec.Managers,
	}
	for _, o := range spec.Operations {
		r.Operations = append(r.Operations, versionedOperation{Op: o.Op, Path: o.Path, From: o.From, Value: o.Value})
	}
	return r
}
