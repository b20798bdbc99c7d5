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

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bench/figures"
	"github.com/plumbline-gitops/plumbline/internal/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/kube"
)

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

func (f *fleet) signIn() (*visitor, error) {
	jar, err := cookiejar.New(nil)
	if err != nil {
		return nil, err
	}
	v := &visitor{http.Client{Jar: jar, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}}
	_, err = text(v.PostForm(f.url+"/signin", url.Values{"token": {f.plane.Config(controlplane.Person).BearerToken}}))
	return v, err
}

// pageTimes holds the overview's times at one size, in milliseconds.
type pageTimes struct {
	// first is a new visitor's first answer, and complete the wait until it has the grid.
	first, complete float64
	// unchanged is a later visit, and changed the first one after a deployment has changed.
	unchanged, changed figures.Sample
	// list is a bare list of the Clusters, which a first answer cannot do without.
	list figures.Sample
}

func milliseconds(since time.Time) float64 { return time.Since(since).Seconds() * 1000 }

// timePage leaves the hub with the visitor's watches for half a minute.
func (f *fleet) timePage(ctx context.Context) (t pageTimes, err error) {
	v, err := f.signIn()
	if err != nil {
		return t, err
	}
	overview, started := f.url+"/n/"+workspace, time.Now()
	heading := fmt.Sprintf("on %d cluster", len(f.agents))
	err = f.await(ctx, "the overview", 100*time.Millisecond, func() (string, error) {
		html, err := v.get(ctx, overview)
		if t.first == 0 && strings.Contains(html, heading) {
			t.first = milliseconds(started)
		}
		if t.complete = milliseconds(started); !strings.Contains(html, `id="cell:`) {
			return "it has no grid", err
		}
		return "", err
	})
	if err != nil {
		return t, err
	}
	for range 5 {
		started := time.Now()
		if err := f.objects.List(ctx, &api.ClusterList{}, client.InNamespace(workspace), client.Limit(500)); err != nil {
			return t, err
		}
		t.list = append(t.list, milliseconds(started))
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
			html, err := v.get(ctx, overview)
			if *sample = append(*sample, milliseconds(started)); err != nil || !strings.Contains(html, `id="cell:`) {
				return t, errors.Join(errors.New("the overview has lost its grid"), err)
			}
		}
	}
	return t, nil
}
