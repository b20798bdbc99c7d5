package ui

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// requestTime bounds the requests behind one page or action.
const requestTime = 20 * time.Second

// clientOptions name every kind that the page uses, so that a client needs no discovery.
var clientOptions = sync.OnceValue(func() client.Options {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(api.AddToScheme, corev1.AddToScheme, coordinationv1.AddToScheme, authenticationv1.AddToScheme, authorizationv1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range []string{"GitRepo", "Bundle", "BundleDeployment", "Cluster", "History"} {
		mapper.Add(api.GroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Secret"), meta.RESTScopeNamespace)
	mapper.Add(coordinationv1.SchemeGroupVersion.WithKind("Lease"), meta.RESTScopeNamespace)
	mapper.Add(authenticationv1.SchemeGroupVersion.WithKind("SelfSubjectReview"), meta.RESTScopeRoot)
	mapper.Add(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"), meta.RESTScopeRoot)
	// Without a logger, the library prints a stack trace in an agent, which gives it none.
	return client.Options{Scheme: scheme, Mapper: mapper, Log: klog.Background()}
})

func connect(config *rest.Config) (client.WithWatch, error) {
	return client.NewWithWatch(config, clientOptions())
}

// connectAsServer returns a client with the server's credentials. Visitors do not use up the rate of its other work.
func connectAsServer(server *rest.Config) (client.WithWatch, error) {
	config := rest.CopyConfig(server)
	config.UserAgent = "plumbline-ui"
	config.QPS, config.RateLimiter = -1, nil
	return connect(config)
}

// connectWith returns a client that has the token, and none of the server's own credentials.
func connectWith(server *rest.Config, token string) (client.WithWatch, error) {
	config := rest.AnonymousClientConfig(server)
	config.BearerToken, config.UserAgent = token, "plumbline-ui"
	config.QPS, config.Burst, config.RateLimiter = 100, 200, nil
	config.Wrap(redact.Refusals)
	return connect(config)
}

var errNobody = errors.New("the API server does not know these credentials")

// whoIs returns errNobody if the API server refuses the client, or takes it to be anonymous.
func whoIs(ctx context.Context, c client.Client) (string, error) {
	var review authenticationv1.SelfSubjectReview
	err := c.Create(ctx, &review)
	if err != nil && !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
		return "", err
	}
	user := review.Status.UserInfo
	if user.Username == "" || user.Username == "system:anonymous" || slices.Contains(user.Groups, "system:unauthenticated") {
		return "", errNobody
	}
	return user.Username, nil
}

// accountNamespace returns the namespace of a ServiceAccount, and nothing for any other user.
func accountNamespace(user string) string {
	account, ok := strings.CutPrefix(user, "system:serviceaccount:")
	if !ok {
		return ""
	}
	namespace, _, _ := strings.Cut(account, ":")
	return namespace
}
