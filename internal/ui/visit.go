package ui

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/operate"
	"github.com/plumbline-gitops/plumbline/internal/ui/feed"
)

// visit is one request. Its client has the visitor's rights.
type visit struct {
	session

	request   *http.Request
	client    client.WithWatch
	namespace string
	// done is what the visitor's last action did.
	done *operate.Result

	// A live page is rendered many times in one visit. These save it from asking again.
	allowed  map[operate.Target]bool
	detailed *api.BundleDeployment
}

// page is what a visit is shown.
type page struct {
	status int
	title  string
	body   templ.Component
	// live makes the browser ask for updates.
	live bool
}

func problemPage(status int, title, advice, detail string) page {
	return page{status: status, title: title, body: problem(title, advice, detail)}
}

func signInPage(status int, next, trouble string) page {
	return page{status: status, title: "Sign in", body: signInForm(ownPath(next), trouble)}
}

func loadingPage(namespace string) page {
	return page{status: http.StatusOK, title: "Loading", body: loading(namespace)}
}

func noAccessPage(v *visit) page {
	return page{status: http.StatusForbidden, title: "No access", body: noAccess(v.User, v.namespace)}
}

// errorPage explains a failure to read the namespace.
func errorPage(v *visit, err error) page {
	switch {
	case apierrors.IsUnauthorized(err):
		return problemPage(http.StatusUnauthorized, "Your credentials have expired", "Renew those in your kubeconfig, then run plumbline ui again.", "")
	case apierrors.IsForbidden(err):
		return noAccessPage(v)
	case errors.Is(err, errBusy):
		return problemPage(http.StatusServiceUnavailable, "Too many pages are open", "Close some, then load this one again.", "")
	}
	if request := new(url.Error); errors.As(err, &request) {
		err = request.Err // The cause names the server, and the rest of the URL says nothing.
	}
	return problemPage(http.StatusBadGateway, "The API server does not answer",
		"No state is shown, because it could be out of date. This page comes back by itself; if it does not, check the API server.", err.Error())
}

func (s *server) show(w http.ResponseWriter, v *visit, p page) {
	templ.Handler(layout(v, p, s.local), templ.WithStatus(p.status)).ServeHTTP(w, v.request)
}

// signedIn lets only visitors with a session through.
func (s *server) signedIn(next func(http.ResponseWriter, *visit)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{request: r, allowed: map[operate.Target]bool{}}
		var err error
		switch v.session, err = unseal[session](s.cookies, r, "session"); {
		case errors.Is(err, errNoCookie):
			s.turnAway(w, r)
			return
		case err == nil && s.local:
			v.client, err = connect(s.REST)
		case err == nil:
			v.client, err = connectWith(s.REST, v.Token)
		}
		if err != nil {
			s.show(w, v, problemPage(http.StatusServiceUnavailable, "Your session cannot be checked", "Try again in a moment. The server's log has the cause.", ""))
			return
		}
		if namespace := r.PathValue("namespace"); namespace != "" && !isNamespace(namespace) {
			s.show(w, v, problemPage(http.StatusNotFound, "That is not the name of a namespace", "Check the address, or start from the overview.", ""))
			return
		}
		v.namespace = r.PathValue("namespace")
		next(w, v)
	})
}

func isNamespace(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

// turnAway sends a visitor to sign in.
func (s *server) turnAway(w http.ResponseWriter, r *http.Request) {
	s.cookies.remove(w, r, "session")
	switch {
	case wantsStream(r):
		_ = openStream(w).send("reload", "") // The browser has left if this fails.
	case s.local:
		s.show(w, &visit{request: r}, problemPage(http.StatusUnauthorized, "Open the link from your terminal",
			"The link that plumbline ui prints works once, in one browser. Run the command again for a new one.", ""))
	default:
		http.Redirect(w, r, link("/signin", "next", ownPath(r.URL.RequestURI())), http.StatusSeeOther)
	}
}

// mayRead asks the API server anew, so that a withdrawn right or token holds from the next page on.
func (v *visit) mayRead(ctx context.Context, namespace string) (populated bool, err error) {
	var repos api.GitRepoList
	err = v.client.List(ctx, &repos, client.InNamespace(namespace), client.Limit(1))
	return len(repos.Items) > 0, client.IgnoreNotFound(err)
}

// mayChange only decides which buttons are offered. The API server judges the action itself.
func (v *visit) mayChange(ctx context.Context, t operate.Target) bool {
	if allowed, known := v.allowed[t]; known {
		return allowed
	}
	review := authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "patch", Group: api.GroupVersion.Group, Resource: resourceOf(t), Namespace: t.Namespace, Name: t.Name},
	}}
	if err := v.client.Create(ctx, &review); err != nil {
		return true
	}
	v.allowed[t] = review.Status.Allowed
	return review.Status.Allowed
}

// details returns a cell with its deployment in full.
func (v *visit) details(ctx context.Context, c *cell) (*cell, error) {
	if c == nil || c.source == nil || !feed.Summarized(c.source) {
		return c, nil
	}
	if d := v.detailed; d == nil || d.UID != c.source.UID || d.ResourceVersion != c.source.ResourceVersion {
		d = &api.BundleDeployment{}
		if err := v.client.Get(ctx, client.ObjectKeyFromObject(c.source), d); err != nil {
			return c, client.IgnoreNotFound(err)
		}
		v.detailed = d
	}
	return cellOf(c.bundle, c.cluster, v.detailed), nil
}

// knownNamespaces lists those with GitRepos. For a visitor without rights across the cluster, it tries the likely ones.
func (s *server) knownNamespaces(v *visit) (names []string, err error) {
	ctx, cancel := context.WithTimeout(v.request.Context(), requestTime)
	defer cancel()
	repos := metav1.PartialObjectMetadataList{}
	repos.SetGroupVersionKind(api.GroupVersion.WithKind("GitRepoList"))
	err = v.client.List(ctx, &repos, client.Limit(2000))
	for _, repo := range repos.Items {
		names = append(names, repo.Namespace)
	}
	if apierrors.IsForbidden(err) {
		err = nil
		for _, name := range []string{s.Namespace, accountNamespace(v.User)} {
			if populated, _ := v.mayRead(ctx, name); name != "" && populated { // A refusal only leaves the name out.
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names), client.IgnoreNotFound(err)
}

// home opens the server's namespace, unless the visitor has something to see only elsewhere.
func (s *server) home(w http.ResponseWriter, v *visit) {
	names, _ := s.knownNamespaces(v) // The overview explains what is wrong.
	target := namespacePath(s.Namespace)
	if len(names) == 1 {
		target = namespacePath(names[0])
	} else if len(names) > 1 && !slices.Contains(names, s.Namespace) {
		target = "/namespaces"
	}
	http.Redirect(w, v.request, target, http.StatusSeeOther)
}

func (s *server) namespaces(w http.ResponseWriter, v *visit) {
	if name := strings.TrimSpace(v.query("name")); name != "" {
		http.Redirect(w, v.request, namespacePath(name), http.StatusSeeOther)
		return
	}
	switch names, err := s.knownNamespaces(v); {
	case apierrors.IsUnauthorized(err) && !s.local:
		s.turnAway(w, v.request)
	case err != nil:
		s.show(w, v, errorPage(v, err))
	default:
		s.show(w, v, page{status: http.StatusOK, title: "Namespaces", body: namespaceList(names)})
	}
}

func (v *visit) query(name string) string { return v.request.URL.Query().Get(name) }

func namespacePath(namespace string) string { return "/n/" + url.PathEscape(namespace) }

// link adds a query, given as names and values, to a path. It leaves out empty values.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}
