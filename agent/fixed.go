package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle/chartsource"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/gitsource"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/request"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// FixedRepo is a repository that is given by the configuration, and not by a GitRepo.
type FixedRepo struct {
	Name string
	Spec api.GitRepoSpec
	// Credentials, if set, is called before each poll, so that rotated files take effect.
	Credentials func() (gitsource.Credentials, chartsource.Access, error)
	// Signers returns the files of public keys for Spec.Verify, by name. It too is called before each poll.
	Signers func() (map[string][]byte, error)
}

type fixedOrigin struct {
	*FixedRepo
	namespace string
}

func (a *agent) serveFixed(ctx context.Context) error {
	from := fixedOrigin{a.Repo, a.Namespace}
	if a.Once {
		return a.serve(ctx, a.Repo.Name, from, func() {})
	}
	for ctx.Err() == nil { // After a handover it serves nothing, and says why, until that GitRepo is gone.
		ours, stop := a.untilHandedOver(ctx)
		a.keepServing(ours, a.Repo.Name, from, true)
		stop()
		a.forget(a.Repo.Name)
	}
	return nil
}

// keepServing starts a repository again whenever it cannot be opened, and also when its GitRepo goes if forever is set.
func (a *agent) keepServing(ctx context.Context, name string, from origin, forever bool) {
	_ = retryWait.Until(ctx, func(ctx context.Context) (bool, error) { // It fails only when ctx ends.
		err := a.serve(ctx, name, from, func() {})
		if err != nil && ctx.Err() == nil {
			a.Log.Error("cannot serve the repository", "repo", name, "error", err)
		}
		return err == nil && !forever, nil
	})
}

func (f fixedOrigin) object(ctx context.Context, view *kube.View) (*object.Object, error) {
	ref, shown := status.Ref(gitRepoKind, f.namespace, f.Name), f.Spec
	shown.Repo = gitsource.SafeURL(shown.Repo)
	live, err := view.OwnNamed(ctx, ref)
	if err == nil && live == nil {
		live, err = f.create(ctx, view, shown)
	}
	if err != nil {
		return nil, err
	}
	if live == nil || !isFromFlags(live) {
		return nil, fmt.Errorf("%s exists, and is not from an agent's flags; choose another --name, or run the agent without --repo", ref)
	}
	return status.Change(ctx, view, object.Update, live, func(repo *api.GitRepo) {
		if repo.Annotations[api.FromFlagsAnnotation] != "" { // It may have been handed over since it was read.
			shown.Requests = slices.DeleteFunc(repo.Spec.Requests, func(r api.ActionRequest) bool { return !request.IsCorrection(r) })
			repo.Spec = shown
		}
	})
}

func (f fixedOrigin) create(ctx context.Context, view *kube.View, spec api.GitRepoSpec) (*object.Object, error) {
	obj, err := kube.Encode(&api.GitRepo{
		TypeMeta:   metav1.TypeMeta{APIVersion: api.GroupVersion.String(), Kind: gitRepoKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: f.namespace, Name: f.Name, Annotations: map[string]string{api.FromFlagsAnnotation: "true"}},
		Spec:       spec,
	})
	if err != nil {
		return nil, err
	}
	created, err := view.Write(ctx, object.Write{Verb: object.Create, Object: obj})
	if apierrors.IsAlreadyExists(err) {
		return view.Get(ctx, object.RefOf(obj))
	}
	return created, err
}

func (f fixedOrigin) source(_ context.Context, _ *kube.View, shown *api.GitRepo) *source {
	repo := &api.GitRepo{ObjectMeta: metav1.ObjectMeta{Name: f.Name, Generation: shown.Generation, Annotations: shown.Annotations}, Spec: f.Spec}
	var (
		credentials     gitsource.Credentials
		charts          chartsource.Access
		signers         map[string][]byte
		err, signersErr error
	)
	if f.Credentials != nil {
		credentials, charts, err = f.Credentials()
	}
	if f.Signers != nil {
		signers, signersErr = f.Signers()
	}
	return newSource(repo, credentials, charts, errors.Join(err, signersErr)).trusting(signers)
}
