package agent

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// allows returns an error if the agent is confined to other namespaces. "" stands for the whole cluster.
// This gives the clear message. What holds the agent in is the rights that it is given.
func (a *agent) allows(namespace string) error {
	if len(a.AllowedNamespaces) == 0 || slices.Contains(a.AllowedNamespaces, namespace) {
		return nil
	}
	where := "it is in namespace " + namespace
	if namespace == "" {
		where = "it is cluster-scoped"
	}
	return fmt.Errorf("%s, and this agent is confined to the namespaces %s; move it there, or widen --allowed-namespace", where, strings.Join(a.AllowedNamespaces, ", "))
}

// allowsRelease checks, before anything is rendered, the namespace that a chart's release record or labels go to.
func (u *unit) allowsRelease(w *want) error {
	o := u.Record.Options
	if !w.deployment.Helm() && len(o.NamespaceLabels)+len(o.NamespaceAnnotations) == 0 {
		return nil
	}
	if err := u.repo.agent.allows(o.Namespace); err != nil {
		return fmt.Errorf("release %s: %w", o.ReleaseName, err)
	}
	return nil
}

// allowsAll names the first object or hook that is out of bounds.
func (a *agent) allowsAll(op *record.Operation) error {
	all := slices.Clone(op.Desired)
	for _, hook := range op.Hooks {
		all = append(all, hook.Desired)
	}
	for _, d := range all {
		if err := a.allows(d.Ref.Namespace); err != nil {
			return &diff.ObjectError{Ref: d.Ref, Source: d.Source, Err: err}
		}
	}
	return nil
}

// confinedReads keeps a chart's lookup inside the allowed namespaces. The agent's rights do not, because
// it must be able to read the credentials and records in its own.
type confinedReads struct {
	agent *agent
	next  http.RoundTripper
}

var namespaceInPath = regexp.MustCompile(`/namespaces/([^/]+)/`)

func (c confinedReads) RoundTrip(r *http.Request) (*http.Response, error) {
	for _, match := range namespaceInPath.FindAllStringSubmatch(r.URL.Path, -1) {
		if err := c.agent.allows(match[1]); err != nil {
			return nil, err
		}
	}
	return c.next.RoundTrip(r)
}
