package apply

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/plumbline-gitops/plumbline/agent/internal/core"
	"github.com/plumbline-gitops/plumbline/diff/object"
)

// identity is who the API server takes the agent for.
type identity struct {
	user string
	// account is the zero ID unless the user is a ServiceAccount. pod is then the agent's, if it runs in one.
	account object.ID
	pod     string
}

// is reports whether a subject of a binding in a namespace names the agent iti. A group is shared with others, and does not count.
func (i *identity) is(subject rbacv1.Subject, namespace string) bool {
	if subject.Kind == rbacv1.UserKind {
		return subject.Name == i.user
	}
	return i.account == object.ID{Kind: subject.Kind, Namespace: cmp.Or(subject.Namespace, namespace), Name: subject.Name}
}

func (c *Cluster) whoAmI(ctx context.Context) (*identity, error) {
	if known := c.identity.Load(); known != nil {
		return known, nil
	}
	// A review stores nothing. As a dry run, it is allowed in a preview too.
	question := object.Ref{APIVersion: "authentication.k8s.io/v1", Kind: "SelfSubjectReview"}.Empty()
	answer, err := c.Client.DryRun(ctx, object.Write{Verb: object.Create, Object: question})
	if err != nil {
		return nil, fmt.Errorf("asking the cluster for the agent's own name: %w", err)
	}
	self := &identity{user: object.Text(answer.Object, "status", "userInfo", "username")}
	if rest, isAccount := strings.CutPrefix(self.user, "system:serviceaccount:"); isAccount {
		namespace, name, _ := strings.Cut(rest, ":")
		self.account = object.ID{Kind: object.ServiceAccount.Kind, Namespace: namespace, Name: name}
		self.pod, _ = os.Hostname() // Without a name, no pod is found.
		// Since Kubernetes 1.30 the token names the pod, which also holds on the host's network.
		if names, _ := object.At(answer.Object, "status", "userInfo", "extra", "authentication.kubernetes.io/pod-name").([]any); len(names) == 1 {
			self.pod = fmt.Sprint(names[0])
		}
	}
	c.identity.Store(self)
	return self, nil
}

func (e *Executor) readAccount(ctx context.Context, s *core.State, step core.ReadAccount) ([]core.Event, error) {
	ref := object.Ref{APIVersion: "v1", Kind: object.ServiceAccount.Kind, Namespace: s.Facts.Self.Namespace, Name: step.Name}
	account, err := e.own.Named(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	read := core.AccountRead{Exists: account != nil}
	if read.Exists && s.Facts.Policy.RequireAccount {
		self, err := e.cluster.whoAmI(ctx)
		if err != nil {
			return nil, err
		}
		read.AgentsOwn = self.account == ref.ID()
	}
	return []core.Event{read}, nil
}
