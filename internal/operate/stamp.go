package operate

import (
	"context"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

// maxReason is the limit that the definitions set.
const maxReason = 256

// Options are the details of a request. Each function uses those that concern it.
type Options struct {
	// Reason is the user's own text.
	Reason string
	// Until is when a pause ends by itself. Zero is never.
	Until time.Time
	// To is the commit that a rollback returns to. Empty is the last good one.
	To string
}

// Stamp asks the API server who c's user is, and returns a request in that name.
func Stamp(ctx context.Context, c client.Writer, reason string) (api.Request, error) {
	reason = strings.Join(strings.Fields(reason), " ")
	if length := utf8.RuneCountInString(reason); length > maxReason {
		return api.Request{}, refuse("the reason has %d characters; shorten it to %d", length, maxReason)
	}
	var review authenticationv1.SelfSubjectReview
	if err := c.Create(ctx, &review); err != nil {
		return api.Request{}, fmt.Errorf("asking the API server who you are: %w", err)
	}
	return api.Request{By: review.Status.UserInfo.Username, At: metav1.Now().Rfc3339Copy(), Reason: reason}, nil
}

// prepare checks the target's cluster, and stamps a request.
func prepare(ctx context.Context, c client.Client, t Target, o Options) (Target, api.Request, error) {
	t, err := narrow(ctx, c, t)
	if err != nil {
		return t, api.Request{}, err
	}
	stamp, err := Stamp(ctx, c, o.Reason)
	return t, stamp, err
}
