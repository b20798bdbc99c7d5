package charts

import (
	"fmt"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
)

// requireShardTakesOver moves the GitRepo shop to a second release of the hub, and back.
func requireShardTakesOver(t *testing.T, hub *release) {
	t.Helper()
	blue := install(t, hub.cluster, system, "hub-blue", hubChart, "--set=shard=blue")
	for _, shard := range []string{"blue", ""} {
		hub.kubectl(t, "label", "--overwrite", "gitrepos.plumbline.dev/shop", "plumbline.dev/shard="+shard)
		harness.Eventually(t, func() error {
			if got := hub.kubectl(t, "get", "gitrepos.plumbline.dev/shop", "-o", "jsonpath={.status.shard}/{.status.display.state}"); got != shard+"/Ready" {
				return fmt.Errorf("the GitRepo's shard and state are %s", got)
			}
			return nil
		})
	}
	for _, r := range []*release{hub, blue} {
		account := r.kubectl(t, "get", "serviceaccounts", "--selector=app.kubernetes.io/instance="+r.name, "-o", "jsonpath={.items[0].metadata.name}")
		_, err := hub.cluster.Kubectl(t.Context(), "auth", "can-i", "create", "serviceaccounts", "--subresource=token", "--as=system:serviceaccount:"+system+":"+account)
		if (err == nil) != (r == hub) {
			t.Errorf("only the main hub may issue tokens, but for %s the answer is %v", r.name, err)
		}
	}
	blue.uninstall(t)
}
