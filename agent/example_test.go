package agent_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing"
	"testing/fstest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/plumbline-gitops/plumbline/agent"
	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func TestMain(m *testing.M) {
	bundle.UseWorkers()
	defer controlplane.StartForExamples().Stop()
	m.Run()
}

// Deploy a repository once, and then ask what another commit would change.
func Example() {
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: %s}}"
	url, remove := gittest.ForExample(map[string]string{"settings.yaml": fmt.Sprintf(settings, "red")})
	defer remove()
	cache, err := os.MkdirTemp("", "cache")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(cache) }()
	cluster, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Panic(err)
	}
	cluster.QPS = 100

	ctx := context.Background()
	config := agent.Config{
		REST: cluster, Namespace: "plumbline-system", CacheDir: cache, Once: true,
		Repo: &agent.FixedRepo{Name: "shop", Spec: api.GitRepoSpec{Repo: url}},
	}
	if err := agent.Run(ctx, config); err != nil {
		log.Panic(err)
	}

	next, err := agent.Preview(ctx, config, agent.Worktree{
		Repo:  &api.GitRepo{ObjectMeta: metav1.ObjectMeta{Name: "shop"}},
		Files: fstest.MapFS{"settings.yaml": {Data: fmt.Appendf(nil, settings, "blue")}},
	})
	if err != nil {
		log.Panic(err)
	}
	for _, change := range next.Bundles[0].Changes {
		fmt.Println(change.Action, change.Ref, change.Fields[0].Path)
	}
	// Output: update ConfigMap default/settings /data/colour
}
