// Package bundle turns a repository tree and a cluster description into rendered objects.
//
// Discover finds the bundles of a tree. Bundle.For chooses the options for one cluster.
// Deployment.Render produces the objects, and Rendered.Place gives them their namespaces.
// The package reads files only from the tree, and reaches the network only through Env.
package bundle

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/plumbline-gitops/plumbline/bundle/internal/helm"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/diff/rule"
)

// Repo holds the fields of a GitRepo that shape its bundles.
type Repo struct {
	Name string
	// Paths are glob patterns for the folders to scan. The default is the root.
	Paths []string
	// Bundles, when not empty, replaces Paths.
	Bundles []Base
	Labels  map[string]string

	TargetNamespace     string
	ServiceAccount      string
	Paused              bool
	KeepResources       bool
	DeleteNamespace     bool
	CorrectDrift        *CorrectDrift
	ForceSyncGeneration int64
	// DecryptionSecret is the name that Env.Keys is asked for.
	DecryptionSecret string

	Limits Limits
}

// Base names exactly one bundle: a folder, and an options file relative to it.
type Base struct {
	Base    string
	Options string
}

// Cluster describes a cluster to targets and to value templates.
type Cluster struct {
	Name        string
	Namespace   string
	Labels      map[string]string
	Annotations map[string]string
	// Values is what templates see as .ClusterValues.
	Values map[string]any
	// Groups are the cluster groups that contain the cluster.
	Groups []Group
	// Workspace is nil if Groups is all there is to know, as for a cluster that flags describe.
	Workspace *Workspace
}

// Group is a cluster group.
type Group struct {
	Name   string
	Labels map[string]string
}

// Options says how one bundle is deployed on one cluster. It is stored as JSON, and never
// holds chart values.
type Options struct {
	Labels      map[string]string `json:"labels,omitempty"`
	ReleaseName string            `json:"releaseName,omitempty"`

	// Namespace is the release namespace. It is always set.
	Namespace string `json:"namespace,omitempty"`
	// ForceNamespace puts every object in Namespace, and makes cluster-scoped objects an error.
	ForceNamespace       bool              `json:"forceNamespace,omitempty"`
	CreateNamespace      bool              `json:"createNamespace,omitempty"`
	NamespaceLabels      map[string]string `json:"namespaceLabels,omitempty"`
	NamespaceAnnotations map[string]string `json:"namespaceAnnotations,omitempty"`

	ServiceAccount      string `json:"serviceAccount,omitempty"`
	Paused              bool   `json:"paused,omitempty"`
	ForceSyncGeneration int64  `json:"forceSyncGeneration,omitempty"`

	KeepResources      bool `json:"keepResources,omitempty"`
	DeleteCRDResources bool `json:"deleteCRDResources,omitempty"`
	DeleteNamespace    bool `json:"deleteNamespace,omitempty"`
	AllowEmpty         bool `json:"allowEmpty,omitempty"`

	CorrectDrift     CorrectDrift        `json:"correctDrift,omitzero"`
	DependsOn        []Dependency        `json:"dependsOn,omitempty"`
	IgnoreConditions []map[string]string `json:"ignoreConditions,omitempty"`
	ComparePatches   []rule.Spec         `json:"comparePatches,omitempty"`
	// Strict is diff.strict: a person's additions count as drift.
	Strict bool `json:"strict,omitempty"`

	TakeOwnership  bool `json:"takeOwnership,omitempty"`
	Force          bool `json:"force,omitempty"`
	Atomic         bool `json:"atomic,omitempty"`
	WaitForJobs    bool `json:"waitForJobs,omitempty"`
	TimeoutSeconds int  `json:"timeoutSeconds,omitempty"`
	MaxHistory     int  `json:"maxHistory,omitempty"`

	DownstreamResources []Resource `json:"downstreamResources,omitempty"`
}

// CorrectDrift says whether drift is undone, and whether objects may be recreated to undo it.
type CorrectDrift struct {
	Enabled bool `json:"enabled,omitempty"`
	Force   bool `json:"force,omitempty"`
}

// Dependency is an entry of dependsOn. It has a name, a selector or both.
type Dependency struct {
	Name     string                `json:"name,omitempty"`
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// AcceptedStates is empty when fleet.yaml leaves the choice to the default.
	AcceptedStates []string `json:"acceptedStates,omitempty"`
}

// Env is what rendering may ask of the world. The zero Env renders with no cluster.
type Env struct {
	// Values reads a "ConfigMap" or a "Secret" for valuesFrom. When it is nil, valuesFrom is
	// skipped with a warning.
	Values func(ctx context.Context, kind, namespace, name string) (data map[string][]byte, found bool, err error)
	// Keys reads the Secret with the age keys for files that sops has encrypted. When it is nil, their
	// values are placeholders, with a warning.
	Keys func(ctx context.Context, secret string) (data map[string][]byte, found bool, err error)
	// RESTConfig serves a chart's lookup calls. When it is nil, they find nothing.
	RESTConfig *rest.Config
	// Capabilities describes the cluster to charts. When it is nil, they see Helm's defaults.
	Capabilities func(ctx context.Context) (Capabilities, error)
	// Revision is .Release.Revision. Zero means 1.
	Revision int
	// Upgrade is .Release.IsUpgrade.
	Upgrade bool
	// Charts downloads charts that are not in the repository.
	Charts ChartFetcher
	// Pins hold downloads to what they resolved to before. One that has no pin is resolved.
	Pins []Pin
	// Earlier holds the values of earlier renders, the most wanted first. KeepDrawn keeps them even
	// if the output has changed, as long as it is clear which call each belongs to.
	Earlier   []Drawn
	KeepDrawn bool
	// Later is added to the time that templates see.
	Later time.Duration
}

// Capabilities is what a chart can learn about a cluster's API.
type Capabilities struct {
	// KubeVersion is the server's git version, such as "v1.37.2".
	KubeVersion string
	// APIVersions holds each "group/version" and each "group/version/Kind".
	APIVersions []string
	// Unanswered holds each "group/version" that is registered, and whose server did not say what it serves.
	Unanswered []string
	// Unready is set if the server was not ready. One that is starting has yet to list its custom APIs.
	Unready bool
}

// ChartFetcher downloads charts. Fetch is called from several goroutines.
type ChartFetcher interface {
	// Fetch returns the chart as a .tgz archive.
	Fetch(ctx context.Context, ref ChartRef) (archive []byte, err error)
}

// ChartRef is helm.repo, helm.chart and helm.version as fleet.yaml spells them, or a dependency
// from Chart.yaml. For a dependency in an OCI registry, Repo ends in the chart's name and Chart
// is empty, as in fleet.yaml.
type ChartRef struct {
	Repo    string
	Chart   string
	Version string
	// BundleDir is the bundle's folder in the repository, which selects per-path credentials.
	BundleDir string
	// Pin, unless it is zero, is what the reference must resolve to. The caller verifies the digest.
	Pin Pin
}

// Rendered is the result of rendering one deployment.
type Rendered struct {
	// Objects have their namespaces as written, and include no hook.
	Objects []manifest.Object
	// Hooks are sorted as Helm runs them, and include tests. Fleet installs every bundle with
	// Helm, so raw and kustomize bundles can have hooks too.
	Hooks []manifest.Hook
	// Release is nil unless Helm rendered the bundle.
	Release *manifest.Release
	// Sensitive holds each string and number that came from a valuesFrom Secret or was decrypted,
	// and the digests that may have been made from the decrypted ones.
	Sensitive []string
	Warnings  []string
	// Unread holds those of the Warnings that say only that valuesFrom or an encrypted file needs a cluster.
	// Undecrypted is set if there is such a file, whose objects may then be missing.
	Unread      []string
	Undecrypted bool
	// Pins are those of the downloads, for the Env.Pins of later renders.
	Pins []Pin
	// Answers is what the chart learned from Env.Capabilities.
	Answers Answers
	// Drawn is for the Env.Earlier of later renders.
	Drawn Drawn
	// AsBefore is set if the output is unchanged, but this render could not be given the earlier values, because
	// lookup now finds what some of them went into. It is the earlier render, whose drawn fields are to be kept.
	AsBefore *Rendered

	draws   helm.Draws
	lookups helm.Lookups
}
