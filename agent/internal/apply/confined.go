package apply

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// Confinement lists the namespaces that an agent may deploy to. An empty one allows all.
type Confinement []string

// allows returns an error if the agent is confined to other namespaces. "" stands for the whole cluster.
// This gives the clear message. What holds the agent in is the rights that it is given.
func (c Confinement) allows(namespace string) error {
	if len(c) == 0 || slices.Contains(c, namespace) {
		return nil
	}
	where := "it is in namespace " + namespace
	if namespace == "" {
		where = "it is cluster-scoped"
	}
	return fmt.Errorf("%s, and this agent is confined to the namespaces %s; move it there, or widen --allowed-namespace", where, strings.Join(c, ", "))
}

// allowsRelease checks, before anything is rendered, the namespace that a chart's release record or labels go to.
func (c Confinement) allowsRelease(o *bundle.Options, chart bool) error {
	if !chart && len(o.NamespaceLabels)+len(o.NamespaceAnnotations) == 0 {
		return nil
	}
	if err := c.allows(o.Namespace); err != nil {
		return fmt.Errorf("release %s: %w", o.ReleaseName, err)
	}
	return nil
}

// allowsAll names the first object or hook that is out of bounds.
func (c Confinement) allowsAll(op *record.Operation) error {
	all := slices.Clone(op.Desired)
	for _, hook := range op.Hooks {
		all = append(all, hook.Desired)
	}
	for _, d := range all {
		if err := c.allows(d.Ref.Namespace); err != nil {
			return &diff.ObjectError{Ref: d.Ref, Source: d.Source, Err: err}
		}
	}
	return nil
}

// confinedReads keeps a chart's lookup inside the allowed namespaces. The agent's rights do not, because
// it must be able to read the credentials and records in its own.
type confinedReads struct {
	Confinement
	next http.RoundTripper
}

var namespaceInPath = regexp.MustCompile(`/namespaces/([^/]+)/`)

func (c confinedReads) RoundTrip(r *http.Request) (*http.Response, error) {
	for _, match := range namespaceInPath.FindAllStringSubmatch(r.URL.Path, -1) {
		if err := c.allows(match[1]); err != nil {
			return nil, err
		}
	}
	return c.next.RoundTrip(r)
}
