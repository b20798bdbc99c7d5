package hub

import (
	"context"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/opencontainers/go-digest"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/hub/registry"
	"github.com/plumbline-gitops/plumbline/internal/link/artifact"
)

func TestAClusterIsServedOnlyItsGrants(t *testing.T) {
	packed := map[string]artifact.Packed{}
	grantOf := func(namespace, chart string) []api.BundleDeployment {
		p, err := artifact.Pack(bundle.Excerpt{Downloads: []bundle.Download{{Archive: []byte(chart)}}})
		if err != nil {
			t.Fatal(err)
		}
		packed[chart] = p
		return []api.BundleDeployment{{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: chart, Labels: map[string]string{api.WorkspaceLabel: "team"}},
			Spec:       api.BundleDeploymentSpec{Cluster: "edge", Grant: &api.Grant{Artifact: &api.Artifact{Digest: p.Digest}}},
		}}
	}
	edge := namespaceOf(key{Namespace: "team", Name: "edge"})
	shop, other, broken := grantOf(edge, "shop"), grantOf(edge, "other"), grantOf(edge, "broken")
	errGit := errors.New("git is away")

	for name, c := range map[string]struct {
		cached, fresh []api.BundleDeployment
		emptyCache    bool
		want          error
	}{
		"granted":                        {cached: shop},
		"granted a moment ago":           {cached: other, fresh: shop},
		"granted before a restart":       {cached: shop, emptyCache: true},
		"beside a grant that is lost":    {cached: append(broken, shop...), emptyCache: true},
		"another cluster's":              {cached: other, fresh: other, want: registry.ErrNotGranted},
		"no grant":                       {fresh: []api.BundleDeployment{{}, {Spec: api.BundleDeploymentSpec{Grant: &api.Grant{}}}}, want: registry.ErrNotGranted},
		"outside a cluster's namespace":  {fresh: grantOf("tenant", "shop"), want: registry.ErrNotGranted},
		"granted, but cannot be rebuilt": {fresh: shop, emptyCache: true, want: errGit},
	} {
		for kind, wanted := range map[string][]byte{"manifest": packed["shop"].Manifest, "blob": []byte("shop")} {
			store := artifact.NewStore(t.TempDir(), 1<<20)
			if !c.emptyCache {
				if err := errors.Join(store.Put(packed["shop"]), store.Put(packed["other"])); err != nil {
					t.Fatal(err)
				}
			}
			content := grantedContent{
				cached: func(context.Context, string) ([]api.BundleDeployment, error) { return c.cached, nil },
				fresh:  func(context.Context, string) ([]api.BundleDeployment, error) { return c.fresh, nil },
				store:  store,
				repack: func(_ context.Context, d *api.BundleDeployment) error {
					if d.Name == "broken" || errors.Is(c.want, errGit) {
						return errGit
					}
					return store.Put(packed[d.Name])
				},
			}
			open := content.Blob
			if kind == "manifest" {
				open = content.Manifest
			}
			body, err := open(t.Context(), edge, digest.FromBytes(wanted))
			if !errors.Is(err, c.want) {
				t.Errorf("%s: the %s gives %v", name, kind, err)
			} else if err == nil {
				if file, onDisk := body.(*os.File); onDisk {
					t.Cleanup(func() { _ = file.Close() })
				} else {
					t.Errorf("%s: the %s is held in memory for as long as the agent reads", name, kind)
				}
				if got, _ := io.ReadAll(body); string(got) != string(wanted) {
					t.Errorf("%s: the %s is %q", name, kind, got)
				}
			}
		}
	}
}
