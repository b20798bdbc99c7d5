package upstream

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	core "k8s.io/client-go/kubernetes/typed/core/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/delay"
	"github.com/plumbline-gitops/plumbline/internal/kube"
	"github.com/plumbline-gitops/plumbline/internal/link/join"
)

// Credentials is what an agent keeps of its hub.
type Credentials struct {
	// Joined identifies the join token that Token was traded for.
	Joined    string `json:"joined,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Token     string `json:"token,omitempty"`
	// RenewAt is when Token is to be replaced. Zero means at once.
	RenewAt time.Time `json:"renewAt,omitzero"`
	// Key is stored before a join token is spent on it, so that a crash does not lose the answer.
	Key []byte `json:"key,omitempty"`
}

// Store keeps credentials over restarts.
type Store interface {
	Load(ctx context.Context) (Credentials, error)
	Save(ctx context.Context, c Credentials) error
}

var errSpent = errors.New("the join token has expired, or another agent has used it; get a new one with 'plumbline cluster add'")

func obtain(ctx context.Context, config Config, store Store, log *slog.Logger) (Credentials, error) {
	stored, err := store.Load(ctx)
	switch {
	case err != nil:
		return stored, err
	case config.JoinToken == "" && stored.Token == "":
		return stored, errors.New("the agent has not joined the hub; give it a token from 'plumbline cluster add'")
	case config.JoinToken == "" || stored.Joined == object.Digest([]byte(config.JoinToken)):
		return stored, nil
	}
	if len(stored.Key) != len(join.Key{}) {
		key := join.NewKey()
		stored.Key = key[:]
		if err := store.Save(ctx, stored); err != nil {
			return stored, err
		}
	}
	fresh, err := trade(ctx, config, join.Key(stored.Key))
	if errors.Is(err, errSpent) && stored.Token != "" {
		log.Warn("going on with the credentials from before", "error", err)
		return stored, nil
	} else if err != nil {
		return stored, fmt.Errorf("joining the hub: %w", err)
	}
	log.Info("joined the hub", "url", config.URL)
	return fresh, store.Save(ctx, fresh)
}

// trade spends the join token on credentials that are sealed to key.
func trade(ctx context.Context, config Config, key join.Key) (c Credentials, err error) {
	token, err := join.ParseToken(config.JoinToken)
	if err != nil {
		return c, err
	}
	client, err := dynamic.NewForConfig(config.rest(ctx, func() string { return token.Bearer }))
	if err != nil {
		return c, err
	}
	registrations := client.Resource(api.GroupVersion.WithResource("clusterregistrations")).Namespace(token.Namespace)
	claim := fmt.Appendf(nil, `{"spec":{"agentKey":%q}}`, key.Public())
	// Claiming again with the same key changes nothing, and returns the hub's answer once there is one.
	// The pauses grow, so that many agents that join at once do not keep the hub from answering.
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err = delay.Backoff{First: 200 * time.Millisecond, Limit: 4 * time.Second}.Until(ctx, func(ctx context.Context) (bool, error) {
		obj, err := registrations.Patch(ctx, token.Name, types.MergePatchType, claim, metav1.PatchOptions{})
		if apierrors.IsInvalid(err) || apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
			return false, errSpent
		} else if err != nil {
			return false, err
		}
		registration, err := kube.Decode[api.ClusterRegistration](obj)
		if err != nil || registration.Status.AgentToken == nil {
			return false, err
		}
		c = Credentials{Joined: object.Digest([]byte(config.JoinToken)), Namespace: registration.Status.Namespace}
		c.Token, err = key.Open(registration.Status.AgentToken)
		return true, err
	})
	return c, err
}

// renew replaces the token when it is due: after Renew, or a third of the life that the server gave it.
func (l *Link) renew(ctx context.Context) error {
	current := *l.credentials.Load()
	if time.Now().Before(current.RenewAt) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	client, err := core.NewForConfig(l.rest)
	if err != nil {
		return err
	}
	answer, err := client.ServiceAccounts(l.Namespace).CreateToken(ctx, join.Agent, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(join.CredentialLifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	current.Token, current.RenewAt = answer.Status.Token, time.Now().Add(min(l.config.Renew, time.Until(answer.Status.ExpirationTimestamp.Time)/3))
	if err := l.store.Save(ctx, current); err != nil {
		return err
	}
	l.credentials.Store(&current)
	return nil
}
