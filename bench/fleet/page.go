package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bench/figures"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

const visitorName = "visitor"

// visitor asks for pages, and runs no script.
type visitor struct{ http.Client }

func (v *visitor) get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	return text(v.Do(request))
}

func text(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s answers %s", response.Request.URL, response.Status)
	}
	return string(body), errors.Join(err, response.Body.Close())
}

// admitVisitors creates the account that visitors sign in as. It may read Plumbline's resources everywhere.
func (f *fleet) admitVisitors(ctx context.Context) error {
	name := metav1.ObjectMeta{Name: visitorName}
	return errors.Join(
		f.objects.Create(ctx, visitorAccount()),
		f.objects.Create(ctx, &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{rbacv1.ResourceAll}, Verbs: []string{"get", "list", "watch"}},
		}}),
		f.objects.Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: name,
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: visitorName},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: workspace, Name: visitorName}},
		}))
}

func visitorAccount() *corev1.ServiceAccount {
	return &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: workspace, Name: visitorName}}
}

// signIn uses a new token, for which the hub holds nothing yet.
func (f *fleet) signIn(ctx context.Context) (*visitor, error) {
	request := &authenticationv1.TokenRequest{}
	if err := f.objects.SubResource("token").Create(ctx, visitorAccount(), request); err != nil {
		return nil, err
	}
	jar, err := cookiejar.New(nil)
	if err != nil {
		return nil, err
	}
	v := &visitor{http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	_, err = text(v.PostForm(f.url+"/signin", url.Values{"token": {request.Status.Token}}))
	return v, err
}

// pageTimes holds the overview's times at one size, in milliseconds.
type pageTimes struct {
	// first is a new visitor's first answer, and complete the wait until it has the grid.
	first, complete figures.Sample
	// unchanged is a later visit, and changed the first one after a deployment has changed.
	unchanged, changed figures.Sample
	// list is a bare list of the Clusters, which a first answer cannot do without.
	list figures.Sample
}

func milliseconds(since time.Time) float64 { return time.Since(since).Seconds() * 1000 }

func (f *fleet) overviewURL() string { return f.url + "/n/" + workspace }

// timeList reads the Clusters in pages of the size that the web page asks for.
func (f *fleet) timeList(ctx context.Context, t *pageTimes) error {
	started := time.Now()
	for next, more := "", true; more; more = next != "" {
		page := &api.ClusterList{}
		if err := f.objects.List(ctx, page, client.InNamespace(workspace), client.Limit(500), client.Continue(next)); err != nil {
			return err
		}
		next = page.Continue
	}
	t.list = append(t.list, milliseconds(started))
	return nil
}

// timeNewcomer leaves the hub with the visitor's watches for half a minute.
func (f *fleet) timeNewcomer(ctx context.Context, t *pageTimes) (*visitor, error) {
	v, err := f.signIn(ctx)
	if err != nil {
		return nil, err
	}
	heading := fmt.Sprintf("on %d cluster", len(f.agents))
	_, err = f.timed(func() error {
		if err := f.timeList(ctx, t); err != nil {
			return err
		}
		started, answered := time.Now(), false
		return f.await(ctx, "the overview", 100*time.Millisecond, func() (string, error) {
			html, err := v.get(ctx, f.overviewURL())
			if !answered && strings.Contains(html, heading) {
				t.first, answered = append(t.first, milliseconds(started)), true
			}
			if !answered || !strings.Contains(html, `id="cell:`) {
				return "it lacks its heading or its grid", err
			}
			t.complete = append(t.complete, milliseconds(started))
			return "", err
		})
	})
	return v, err
}

// timeMoreNewcomers adds visitors to that of timePage, until there is one for each run.
func (f *fleet) timeMoreNewcomers(ctx context.Context, t *pageTimes) error {
	for range f.runs - 1 {
		if _, err := f.timeNewcomer(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

// timePage times one visitor's first visit, and its later ones.
func (f *fleet) timePage(ctx context.Context) (t pageTimes, err error) {
	v, err := f.timeNewcomer(ctx, &t)
	if err != nil {
		return t, err
	}
	cluster := &api.Cluster{}
	if err := f.objects.Get(ctx, client.ObjectKey{Namespace: workspace, Name: clusterName(0)}, cluster); err != nil {
		return t, err
	}
	for i := range 7 * f.runs {
		touch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{"touched":"%d %d"}}}`, len(f.agents), i))
		if err := f.objects.Patch(ctx, &api.BundleDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Status.Namespace, Name: changedBundle}}, touch); err != nil {
			return t, err
		}
		if err := kube.Sleep(ctx, 200*time.Millisecond); err != nil { // The hub hears of it in this time.
			return t, err
		}
		for _, sample := range []*figures.Sample{&t.changed, &t.unchanged} {
			started := time.Now()
			html, err := v.get(ctx, f.overviewURL())
			if *sample = append(*sample, milliseconds(started)); err != nil || !strings.Contains(html, `id="cell:`) {
				return t, errors.Join(errors.New("the overview has lost its grid"), err)
			}
		}
	}
	return t, nil
}
