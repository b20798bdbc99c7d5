package ui_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

const (
	workspace = "plumbline-system"
	markup    = `<img src=x onerror=alert(1)><b id=injected>`

	secretInGit, secretByHand = "swordfish-from-git", "swordfish-by-hand"

	webOptions = `name: web
defaultNamespace: shop
rolloutStrategy:
  minReadySeconds: 0
  partitions:
  - {name: canary, clusterSelector: {matchLabels: {env: canary}}}
  - {name: production, clusterSelector: {matchLabels: {env: prod}}}
`
	settingsOptions = `name: settings
defaultNamespace: shop
diff:
  comparePatches:
  - {kind: ConfigMap, name: banner, jsonPointers: [/data/text]}
  - {kind: Ingress, jsonPointers: [/spec/rules]}
`
	secret = `{apiVersion: v1, kind: Secret, metadata: {name: database}, stringData: {password: ` + secretInGit + `}}`
)

func configMap(name, data string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}", name, data)
}

// checkHarmless fails if what a browser got holds the tests' markup as markup, or a Secret's value.
func checkHarmless(t *testing.T, name, html string) {
	t.Helper()
	encode := func(value string) string { return base64.RawStdEncoding.EncodeToString([]byte(value)) }
	for _, bad := range []string{"<img src=x", `<img src="x`, "<b id=", secretInGit, secretByHand, encode(secretInGit), encode(secretByHand)} {
		if strings.Contains(html, bad) {
			t.Errorf("%s holds %q", name, bad)
		}
	}
}

// site is a hub with two clusters: canary is the hub's own, and prod is another.
type site struct {
	hub          *harness.Hub
	canary, prod *harness.Member
	repo         *harness.Repo
	// overview is the address of the workspace's first page.
	overview string
	// operator may do everything with Plumbline's resources.
	operator string
}

func startSite(t *testing.T) *site {
	home, away := harness.StartCluster(t, controlplane.Options{}), harness.StartCluster(t, controlplane.Options{})
	s := &site{hub: home.StartHub(t), repo: harness.NewRepo(t)}
	s.overview = s.hub.URL + "/n/" + workspace
	s.canary = home.StartMember(t, s.hub.Invite(t, "canary", "--label", "env=canary"), "--namespace", "agent")
	s.prod = away.StartMember(t, s.hub.Invite(t, "prod", "--label", "env=prod", "--label", "region=eu"), "--hub-heartbeat", "5s")
	s.repo.Commit(t, map[string]string{
		"web/fleet.yaml": webOptions, "web/web.yaml": configMap("web", "colour: blue, release: one"),
		"settings/fleet.yaml": settingsOptions, "settings/banner.yaml": configMap("banner", "text: Welcome, currency: EUR"), "settings/secret.yaml": secret,
	})
	home.Apply(t, fmt.Sprintf(`{apiVersion: plumbline.dev/v1alpha1, kind: GitRepo, metadata: {name: shop, namespace: %s},
  spec: {repo: %q, paths: [web, settings], targets: [{clusterSelector: {}}]}}`, workspace, s.repo.URL()))
	s.operator = account(t, home, workspace, "operator", "", "get, list, watch, patch")
	return s
}

// account returns the token of a new account that has the verbs in one namespace, or in all if scope is empty.
func account(t *testing.T, c *harness.Cluster, namespace, name, scope, verbs string) string {
	t.Helper()
	binding := "ClusterRoleBinding"
	if scope != "" {
		binding = "RoleBinding"
	}
	c.Apply(t, fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[2]s, namespace: %[1]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[2]s}, rules: [
  {apiGroups: [plumbline.dev], resources: ["*"], verbs: [%[4]s]}, {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[5]s, metadata: {name: %[2]s, namespace: %[3]q},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[2]s}, subjects: [{kind: ServiceAccount, name: %[2]s, namespace: %[1]s}]}
`, namespace, name, scope, verbs, binding))
	return c.MustKubectl(t, "-n", namespace, "create", "token", name)
}

// cell selects a cell of the grid.
func cell(bundle, cluster string) string { return `[id="cell:` + bundle + "/" + cluster + `"]` }
