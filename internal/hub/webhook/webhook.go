// Package webhook turns push events from GitHub, GitLab and Gitea into fetches.
package webhook

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/limits"
	"github.com/plumbline-gitops/plumbline/internal/operate"
)

const defaultSecret = "gitjob-webhook"

type handler struct {
	client        client.Client
	secrets       client.Reader
	defaultSecret client.ObjectKey
	maxBody       int64
	rate          *limits.Rate
	log           *slog.Logger
}

// Handler serves push webhooks on any path. It makes each GitRepo that a push concerns fetch, if the
// request is signed with that GitRepo's webhookSecret, or else with gitjob-webhook in hubNamespace.
// A request that no secret verifies gets the same answer whether or not its repository is known.
// GitRepos are listed for each request, so c should cache them.
func Handler(c client.Client, secrets client.Reader, hubNamespace string, bounds limits.Web, log *slog.Logger) http.Handler {
	bounds = bounds.WithDefaults()
	return &handler{c, secrets, client.ObjectKey{Namespace: hubNamespace, Name: defaultSecret}, bounds.WebhookBytes, limits.NewRate(bounds.Webhooks), log}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "send push events with POST", http.StatusMethodNotAllowed)
		return
	}
	if !h.rate.Allow(r.RemoteAddr) {
		w.Header().Set("Retry-After", "10")
		http.Error(w, "there are more events than the hub's --max-webhook-rate; polling will find the commit", http.StatusTooManyRequests)
		return
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Minute)) // Not every server has deadlines.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, h.maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		http.Error(w, "the event is larger than the hub's --max-webhook-size; polling will find the commit", http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "the event cannot be read", http.StatusBadRequest)
		return
	}
	e, err := parseEvent(r.Header, body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	switch verified, err := h.deliver(r.Context(), e); {
	case err != nil:
		h.log.Error("cannot act on a webhook", "error", err)
		http.Error(w, "the event cannot be handled now; see the hub's log", http.StatusServiceUnavailable)
	case !verified:
		http.Error(w, "no secret verifies this event; check the webhook's secret, and the hub's log", http.StatusUnauthorized)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

// deliver reports whether any secret verifies the event. A push to a branch that nobody follows can be
// verified too: git hosts disable a hook that keeps failing.
func (h *handler) deliver(ctx context.Context, e *event) (verified bool, err error) {
	if len(e.proof) == 0 {
		return false, nil
	}
	var repos api.GitRepoList
	if err := h.client.List(ctx, &repos); err != nil {
		return false, fmt.Errorf("listing the GitRepos: %w", err)
	}
	verdicts := map[client.ObjectKey]error{h.defaultSecret: h.verify(ctx, h.defaultSecret, e)}
	verified = verdicts[h.defaultSecret] == nil
	var failures []error
	for i := range repos.Items {
		repo := &repos.Items[i]
		if repo.Annotations[api.FromFlagsAnnotation] != "" || !slices.Contains(e.repos, identify(repo.Spec.Repo)) {
			continue
		}
		secret, log := h.defaultSecret, h.log.With("repo", client.ObjectKeyFromObject(repo).String())
		if repo.Spec.WebhookSecret != "" {
			secret = client.ObjectKey{Namespace: repo.Namespace, Name: repo.Spec.WebhookSecret}
		}
		if _, known := verdicts[secret]; !known {
			verdicts[secret] = h.verify(ctx, secret, e)
		}
		if err := verdicts[secret]; err != nil {
			log.Warn("a webhook was not verified", "secret", secret.String(), "error", err)
			continue
		}
		if verified = true; follows(repo.Spec, e) {
			log.Info("a webhook reports a push")
			failures = append(failures, client.IgnoreNotFound(operate.Fetch(ctx, h.client, repo)))
		}
	}
	return verified, errors.Join(failures...)
}

// verify's error is for the log alone, since it shows that a repository is known.
func (h *handler) verify(ctx context.Context, name client.ObjectKey, e *event) error {
	var secret corev1.Secret
	if err := h.secrets.Get(ctx, name, &secret); err != nil {
		return err
	}
	failure := fmt.Errorf("the Secret has no value for the key %s", strings.Join(e.host.keys, " or "))
	for _, key := range e.host.keys {
		// A Secret that was made from a file often ends in a line break, which no host's form takes.
		if value := bytes.TrimRight(secret.Data[key], "\r\n"); len(value) > 0 {
			if e.provenBy(value) {
				return nil
			}
			failure = fmt.Errorf("the signature does not match the key %s", key)
		}
	}
	return failure
}

func follows(spec api.GitRepoSpec, e *event) bool {
	switch {
	case e.branch == "" || spec.Revision != "":
		return false
	case spec.Branch == "":
		return e.branch == e.defaultBranch || e.defaultBranch == ""
	}
	return e.branch == strings.TrimPrefix(spec.Branch, branchPrefix)
}
