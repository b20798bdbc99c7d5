package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/explain"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// objectExplanation is what `explain KIND/NAME -o json` prints. State, Drift and NotReady are known
// where the agent keeps its status in the same cluster.
type objectExplanation struct {
	explain.Origin
	State api.State         `json:"state,omitempty"`
	Drift []api.FieldStatus `json:"drift,omitempty"`
	// MoreFields counts the differences that the status has no room for.
	MoreFields int `json:"moreFields,omitempty"`
	// NotReady says why the deployed object is not healthy, with the root cause first.
	NotReady []string `json:"notReady,omitempty"`
}

func (f *explainFlags) object(ctx context.Context, kind, name string) (e objectExplanation, err error) {
	client, err := f.connection.client()
	if err != nil {
		return e, err
	}
	mapping, err := findKind(client.Config(), kind)
	if err != nil {
		return e, err
	}
	ref := object.Ref{APIVersion: mapping.GroupVersionKind.GroupVersion().String(), Kind: mapping.GroupVersionKind.Kind, Name: name}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		if ref.Namespace, err = f.namespaceOfObject(); err != nil {
			return e, err
		}
	}
	live, err := client.Get(ctx, ref)
	if err != nil {
		return e, fmt.Errorf("%s: %w", ref, err)
	} else if live == nil {
		return e, fmt.Errorf("%s does not exist; check the name, -n and --context", ref)
	}
	if e.Origin, err = explain.Trace(ctx, client, live); err != nil {
		return e, err
	}
	return e, e.addStatus(ctx, client)
}

func (f *explainFlags) namespaceOfObject() (string, error) {
	if f.objectNamespace != "" {
		return f.objectNamespace, nil
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.connection.kubeconfig
	namespace, _, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.connection.context}).Namespace()
	return namespace, err
}

// findKind reads what kubectl does: a kind, a plural or a short name, alone or with its group, or its version and group.
func findKind(config *rest.Config, text string) (*meta.RESTMapping, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 30 * time.Second // Discovery takes no context.
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	cached := memory.NewMemCacheClient(client)
	groups, err := restmapper.GetAPIGroupResources(cached)
	if err != nil {
		return nil, err
	}
	mapper := restmapper.NewShortcutExpander(restmapper.NewDiscoveryRESTMapper(groups), cached, nil)
	versioned, resource := schema.ParseResourceArg(strings.ToLower(text))
	kind, err := mapper.KindFor(resource.WithVersion(""))
	if err != nil && versioned != nil {
		kind, err = mapper.KindFor(*versioned)
	}
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster has no kind %q; 'kubectl api-resources' lists the kinds", text)
	} else if err != nil {
		return nil, err
	}
	return mapper.RESTMapping(kind.GroupKind(), kind.Version)
}

func (e *objectExplanation) addStatus(ctx context.Context, client *kube.Client) error {
	deployments, err := list[api.BundleDeployment](ctx, client, status.Ref(status.DeploymentKind, e.Namespace, ""), object.RepoLabel+"="+object.LabelValue(e.Repo))
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	for _, d := range deployments {
		if d.Spec.Bundle != e.Bundle {
			continue
		}
		e.State = d.Status.State
		for _, r := range d.Status.Resources {
			if object.Ref(r.ObjectReference).ID() == e.Deployed().ID() {
				e.File, e.Commit = cmp.Or(e.File, r.File), cmp.Or(e.Commit, d.Status.Commit)
			}
		}
		for _, n := range d.Status.NonReadyStatus {
			if object.Ref(n.ObjectReference).ID() == e.Deployed().ID() {
				e.NotReady = n.Summary.Message
			}
		}
		for _, m := range d.Status.ModifiedStatus {
			if object.Ref(m.ObjectReference).ID() == e.Deployed().ID() {
				e.Drift = m.Fields
				e.MoreFields = m.MoreFields
			}
		}
	}
	return nil
}

func (e objectExplanation) describe(p *page) {
	p.line(p.tint(bold, "%s"), e.Chain[0].String())
	row := func(label, value string) {
		if value != "" {
			p.line(fmt.Sprintf("  %-12s%%s", label), value)
		}
	}
	for _, owner := range e.Chain[1:] {
		row("Owned by", owner.String())
	}
	row("Bundle", e.Bundle)
	row("State", string(e.State))
	row("Not ready", strings.Join(e.NotReady, ", "))
	row("Repository", e.Repo+", in namespace "+e.Namespace)
	if e.Line > 0 {
		e.File += ":" + strconv.Itoa(e.Line)
	}
	row("File", e.File)
	row("Commit", e.Commit)
	row("Note", e.Note)
	if len(e.Drift)+e.MoreFields > 0 {
		p.line("\n  "+p.tint(yellow, "~ %s")+" is modified", e.Deployed().String())
		p.fieldsInFull(e.Drift)
		p.leftOut("      ", e.MoreFields, "field")
	}
}
