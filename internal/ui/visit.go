package ui

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/internal/operate"
	"github.com/plumbline-gitops/plumbline/internal/ui/feed"
)

// visit is one request.
type visit struct {
	session

	request   *http.Request
	namespace string
	// client has the visitor's rights, and every action goes through it.
	client client.WithWatch
	// reader has the server's rights. It is only for the details of what the visitor's fleet already holds.
	reader client.Reader
	// done is what the visitor's last action did.
	done *operate.Result

	// A live page is rendered many times in one visit. These save it from asking again.
	allowed  map[operate.Target]bool
	detailed *api.BundleDeployment
	preview  *operate.Preview
	granted  feed.Rights
	reviewed time.Time
	timeline timeline
}

// page is what a visit is shown.
type page struct {
	status int
	title  string
	body   templ.Component
	// live makes the browser ask for updates.
	live bool
	// absent means that what the page is about does not exist, or no longer.
	absent bool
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

// unservedPage is for a visitor who may read a namespace that the server may not.
func unservedPage(namespace string) page {
	return problemPage(http.StatusForbidden, "This server may not read "+namespace,
		"It needs to list and watch GitRepos there. Open the page of the hub or the agent that serves that namespace, or run plumbline ui -n "+namespace+".", "")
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
		if err == nil {
			v.reader, err = s.reader()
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

// mayChange only decides which buttons are offered. The API server judges the action itself.
func (v *visit) mayChange(ctx context.Context, t operate.Target) bool {
	if allowed, known := v.allowed[t]; known {
		return allowed
	}
	allowed, err := v.may(ctx, "patch", resourceOf(t), t.Namespace, t.Name)
	if err != nil {
		return true
	}
	v.allowed[t] = allowed
	return allowed
}

// details returns a cell with its deployment in full.
func (v *visit) details(ctx context.Context, c *cell) (*cell, error) {
	if c == nil || c.source == nil || !feed.Summarized(c.source) {
		return c, nil
	}
	if d := v.detailed; d == nil || d.UID != c.source.UID || d.ResourceVersion != c.source.ResourceVersion {
		d = &api.BundleDeployment{}
		if err := v.reader.Get(ctx, client.ObjectKeyFromObject(c.source), d); err != nil {
			return c, client.IgnoreNotFound(err)
		}
		v.detailed = d
	}
	return cellOf(c.bundle, c.cluster, v.detailed), nil
}

// maxCandidates bounds the namespaces that are tried for a visitor without rights across the cluster.
const maxCandidates = 100

// knownNamespaces lists those with GitRepos that the visitor may list.
func (s *server) knownNamespaces(v *visit) ([]string, error) {
	ctx, cancel := context.WithTimeout(v.request.Context(), requestTime)
	defer cancel()
	names, err := namespacesWithRepos(ctx, v.client, metav1.NamespaceAll)
	if !apierrors.IsForbidden(err) {
		return names, err
	}
	candidates, _ := namespacesWithRepos(ctx, v.reader, metav1.NamespaceAll) // The server may be confined too.
	for _, name := range append(candidates[:min(len(candidates), maxCandidates)], s.Namespace, accountNamespace(v.User)) {
		if name != "" && !slices.Contains(names, name) {
			found, _ := namespacesWithRepos(ctx, v.client, name) // A refusal only leaves the name out.
			names = append(names, found...)
		}
	}
	slices.Sort(names)
	return names, nil
}

func namespacesWithRepos(ctx context.Context, c client.Reader, within string) (names []string, err error) {
	repos := metav1.PartialObjectMetadataList{}
	repos.SetGroupVersionKind(api.GroupVersion.WithKind("GitRepoList"))
	err = c.List(ctx, &repos, client.InNamespace(within), client.Limit(2000))
	for _, repo := range repos.Items {
		names = append(names, repo.Namespace)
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
