package registry

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	authentication "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"github.com/plumbline-gitops/plumbline/internal/link/join"
)

const (
	// reviewLife is how long an accepted token is not reviewed again. Grants are checked for each request.
	reviewLife = time.Minute
	reviewTime = 10 * time.Second
	// maxReviews bounds the load that callers of the listener can put on the API server.
	maxReviews = 8
)

var errNoAgent = errors.New("the request has no token that an agent of this hub made for this address")

// authenticator has the hub's API server say whose a token is.
type authenticator struct {
	reviews  authentication.TokenReviewInterface
	audience string
	slots    *semaphore.Weighted
	// accepted holds clusters by the digests of their tokens.
	accepted *cache.Expiring
}

func newAuthenticator(reviews authentication.TokenReviewInterface, audience string) *authenticator {
	return &authenticator{reviews: reviews, audience: audience, slots: semaphore.NewWeighted(maxReviews), accepted: cache.NewExpiring()}
}

func tokenKey(token string) [sha256.Size]byte { return sha256.Sum256([]byte(token)) }

// clusterOf returns the namespace of the agent's account that a token is for.
func (a *authenticator) clusterOf(ctx context.Context, token string) (string, error) {
	key := tokenKey(token)
	if cluster, known := a.accepted.Get(key); known {
		return cluster.(string), nil
	}
	ctx, cancel := context.WithTimeout(ctx, reviewTime)
	defer cancel()
	if err := a.slots.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer a.slots.Release(1)
	review, err := a.reviews.Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{a.audience}},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	cluster, isAgent := agentOf(review.Status, a.audience)
	if !isAgent {
		return "", errNoAgent
	}
	a.accepted.Set(key, cluster, reviewLife)
	return cluster, nil
}

// agentOf checks the audience too, because an authenticator that knows nothing of audiences may accept any token.
func agentOf(review authenticationv1.TokenReviewStatus, audience string) (namespace string, ok bool) {
	account, isAccount := strings.CutPrefix(review.User.Username, "system:serviceaccount:")
	namespace, name, _ := strings.Cut(account, ":")
	return namespace, review.Authenticated && slices.Contains(review.Audiences, audience) && isAccount && name == join.Agent
}
