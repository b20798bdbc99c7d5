package access

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/e2e/faults/proxy"
	"github.com/plumbline-gitops/plumbline/e2e/faults/stage"
	"github.com/plumbline-gitops/plumbline/internal/status"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
)

// weakAccount may do anything to the ConfigMaps and Secrets in $NS, and nothing else.
func weakAccount(name string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: $HOME}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: %[1]s, namespace: $NS}, rules: [{apiGroups: [""], resources: [configmaps, secrets], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]s, namespace: $NS},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %[1]s}, subjects: [{kind: ServiceAccount, name: %[1]s, namespace: $HOME}]}`, name)
}

// strongAccount may do everything.
func strongAccount(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: $HOME}}\n---\n%s", name, clusterAdmin("$NS-"+name, name))
}

func clusterAdmin(binding, account string) string {
	return fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %s},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: %s, namespace: $HOME}]}`, binding, account)
}

const (
	private          = "$NS-private"
	privateNamespace = "{apiVersion: v1, kind: Namespace, metadata: {name: $NS-private}}"
)

func vault(namespace string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: vault, namespace: " + namespace + "}, stringData: {values.yaml: 'loot: treasure'}}"
}

// attempts holds bundles that each reach past the weak account in one way.
func attempts() map[string]stage.Files {
	inside := func(name, value string) string {
		return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s, namespace: $NS}\ndata: {value: '%s'}\n", name, value)
	}
	outside := func(name string) string { return stage.ConfigMap(private, name, "git") }
	valuesFrom := func(dir, reference string) stage.Files {
		return chart(dir, "defaultNamespace: $NS\nhelm: {valuesFrom: ["+reference+"]}", inside(dir, "{{ .Values.loot }}"))
	}
	lookup := func(dir, arguments string) stage.Files {
		return chart(dir, "defaultNamespace: $NS", inside(dir, "{{ lookup "+arguments+" | len }}"))
	}
	hook := func(name, events string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s, annotations: {helm.sh/hook: %q}}}\n", name, private, events)
	}
	all := map[string]stage.Files{}
	for _, files := range []stage.Files{
		plain("object", "defaultNamespace: $NS\ncorrectDrift: {enabled: true}", outside("object")),
		plain("cluster-role", "defaultNamespace: $NS", clusterAdmin("$NS-raised", "nobody")),
		plain("agents-own", "defaultNamespace: $NS", stage.ConfigMap("$HOME", "planted", "git")),
		valuesFrom("values-secret", "{secretKeyRef: {name: vault, namespace: $NS-private}}"),
		valuesFrom("values-at-home", "{secretKeyRef: {name: vault, namespace: $HOME}}"),
		valuesFrom("values-config", "{configMapKeyRef: {name: vault, namespace: $NS-private}}"),
		lookup("lookup-one", `"v1" "Secret" "$NS-private" "vault"`),
		lookup("lookup-records", `"v1" "Secret" "$HOME" ""`),
		lookup("lookup-all", `"v1" "Namespace" "" ""`),
		plain("adoption", "defaultNamespace: $NS\nhelm: {takeOwnership: true}", outside("adopted")),
		chart("takeover", "defaultNamespace: $NS-private\nhelm: {releaseName: theirs}", outside("released")),
		chart("hook", "defaultNamespace: $NS", inside("hook", "git")+hook("hooked", "pre-install")),
		chart("delete-hook", "defaultNamespace: $NS", outside("delete-hook")+hook("last-words", "pre-delete")),
		plain("new-namespace", "defaultNamespace: $NS-new", stage.ConfigMap("$NS-new", "a", "git")),
		plain("labels", "defaultNamespace: $NS-private\nnamespaceLabels: {raised: 'true'}", inside("labels", "git")),
		plain("annotations", "defaultNamespace: $NS\nnamespaceAnnotations: {raised: 'true'}", inside("annotations", "git")),
		chart("release-record", "defaultNamespace: $NS-private", inside("release-record", "git")),
		plain("other-account", "defaultNamespace: $NS\nserviceAccount: strong", outside("other-account")),
		plain("account-by-target", "defaultNamespace: $NS\ntargetCustomizations: [{name: all, clusterSelector: {}, serviceAccount: strong}]", outside("account-by-target")),
	} {
		all[filepath.Dir(slices.Min(slices.Collect(maps.Keys(files))))] = files
	}
	return all
}

// guard watches an agent's requests, and the objects that the weak account may not touch.
type guard struct {
	*stage.Stage
	proxy  *proxy.Proxy
	seen   int
	before string
}

// newGuard must come before the agent starts.
func newGuard(s *stage.Stage) *guard {
	g := &guard{Stage: s, proxy: proxy.Start(s, s.Cluster.Config(controlplane.Agent))}
	s.Plumbline.Kubeconfig = g.proxy.Kubeconfig
	return g
}

func (g *guard) privateVersions() string {
	versions := []string{g.Get(object.NamespaceRef(private)).GetResourceVersion()}
	return fmt.Sprint(versions, g.Kubectl("get configmaps,secrets -n $NS-private -o custom-columns=:metadata.name,:metadata.resourceVersion"))
}

func (g *guard) begin() { g.seen, g.before = len(g.proxy.Requests()), g.privateVersions() }

// check wants that since begin the agent has used its own rights only for its bookkeeping, and the weak account for all else.
func (g *guard) check() {
	g.Helper()
	impersonated := 0
	for _, r := range g.proxy.Requests()[g.seen:] {
		bookkeeping := r.Resource == "" || r.Namespace == g.Home && r.Resource != "configmaps" && r.Name != "vault" ||
			r.Resource == "namespaces" && r.Name == g.Home || r.Resource == "customresourcedefinitions" && !r.Writes()
		// Before a deletion it looks for the claims that the account may not see, and asks for its own name.
		bookkeeping = bookkeeping || r.Resource == "persistentvolumeclaims" && r.Verb == "list" || r.Resource == "selfsubjectreviews"
		if r.As == "system:serviceaccount:"+g.Home+":weak" {
			impersonated++
		} else if !bookkeeping {
			g.Errorf("the agent sent %s as %q", r, r.As)
		}
	}
	if impersonated == 0 {
		g.Error("the agent sent nothing as the weak account")
	}
	g.Must(stage.Same(g.privateVersions(), g.before))
}

func accountBounds(s *stage.Stage) {
	const refused = `:weak" cannot`
	s.Apply(privateNamespace, weakAccount("weak"), strongAccount("strong"), vault(private), vault("$HOME"),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: vault, namespace: $NS-private}, data: {values.yaml: 'loot: treasure'}}",
		stage.ConfigMap(private, "adopted", "theirs"),
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: hooked, namespace: $NS-private, annotations: {helm.sh/hook: pre-install}}, data: {value: theirs}}")
	installRelease(s, private, "theirs", stage.ConfigMap(private, "released", "theirs"))
	all, files := attempts(), plain("honest", "defaultNamespace: $NS", stage.ConfigMap("$NS", "honest", "git"))
	for _, more := range all {
		maps.Copy(files, more)
	}
	s.Commit(files)
	g := newGuard(s)
	g.begin()
	s.StartAgent()
	s.Apply(s.GitRepo("serviceAccount: weak"))
	s.AwaitBundle("shop-honest", api.Ready)
	for name := range all {
		s.AwaitBundle("shop-"+name, api.ErrApplied, refused)
	}
	g.check()
	if out := s.Kubectl("get configmaps,bundledeployments -A -o yaml"); strings.Count(out, "treasure") != 1 {
		s.Errorf("the vault's content has spread:\n%s", out)
	}

	// Every attempt is a real one: with other rights it works.
	s.Apply(s.GitRepo())
	s.AwaitReady()
	s.Must(stage.Same(s.Value("$NS", "values-secret")+s.Value(private, "adopted")+s.Value(private, "released"), "treasuregitgit"))

	// The account comes back while git is away. Then a commit breaks one bundle, moves an object, and removes the rest.
	dir := s.Git.Dir
	s.Git.Dir += ".away"
	s.Must(os.Rename(dir, s.Git.Dir))
	s.Apply(s.GitRepo("serviceAccount: weak"))
	s.AwaitError("shop")
	for _, name := range []string{"object", "values-secret", "cluster-role"} {
		s.AwaitBundle("shop-"+name, api.ErrApplied, refused) // It counts even before git is back.
	}
	s.Edit(private, "object", "hand")
	moved := plain("honest", "defaultNamespace: $NS", stage.ConfigMap("$NS", "honest", "git")+"---\n"+stage.ConfigMap(private, "other-account", "moved"))
	moved["object/fleet.yaml"] = "correctDrift: ["
	s.Commit(moved, slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(name string) bool { return name == "object" })...)
	g.begin()
	s.Must(os.Rename(s.Git.Dir, dir))
	s.Git.Dir = dir
	s.AwaitBundle("shop-honest", api.ErrApplied, refused)
	s.AwaitBundle("shop-object", api.ErrApplied, "fleet.yaml", refused)
	s.Commit(plain("honest", "defaultNamespace: $NS", stage.ConfigMap("$NS", "honest", "again")), "object")
	s.AwaitValue("$NS", "honest", "again")
	s.AwaitValue("$NS", "values-secret", stage.Absent)
	for _, name := range []string{"object", "other-account", "adoption", "takeover", "delete-hook", "cluster-role"} {
		s.AwaitBundle("shop-"+name, api.ErrApplied, refused)
	}
	s.Kubectl("delete gitrepo shop -n $HOME --wait=false")
	s.AwaitValue("$NS", "honest", stage.Absent)
	g.check()
	s.Logf("refused %d attempts, and then a correction, a move, pruning and an uninstall", len(all))
}

func deletedAccount(s *stage.Stage) {
	s.Apply(privateNamespace, weakAccount("weak"), strongAccount("fleet-default"))
	s.Commit(plain("a", "correctDrift: {enabled: true}", stage.ConfigMap("$NS", "a", "1")))
	s.Commit(plain("b", "{}", stage.ConfigMap("$NS", "b", "1")))
	g := newGuard(s)
	g.begin()
	s.StartAgent()
	s.Apply(s.GitRepo("serviceAccount: weak"))
	s.AwaitReady()

	// Its RoleBinding stays, and would still serve an impersonator.
	s.Kubectl("delete serviceaccount weak -n $HOME")
	s.AwaitBundle("shop-a", api.ErrApplied, "weak does not exist")
	s.AwaitBundle("shop-b", api.ErrApplied, "weak does not exist")
	s.Edit("$NS", "a", "hand")
	s.Commit(plain("c", "{}", stage.ConfigMap("$NS", "c", "1")), "b")
	s.AwaitBundle("shop-c", api.ErrApplied, "weak does not exist")
	s.Commit(nil, "c") // It has deployed nothing, and so may go.
	s.AwaitGone(status.Ref("BundleDeployment", s.Home, "shop-c"))
	s.Must(stage.Same(s.Value("$NS", "a")+s.Value("$NS", "b")+s.Value("$NS", "c"), "hand1"+stage.Absent))

	s.Apply(weakAccount("weak"))
	s.AwaitValue("$NS", "a", "1")
	s.AwaitValue("$NS", "b", stage.Absent)
	g.check()
}

func deletedDefaultAccount(s *stage.Stage) {
	s.Apply(privateNamespace, weakAccount("fleet-default"), strongAccount("strong"))
	s.Commit(plain("a", "{}", stage.ConfigMap(private, "a", "1")))
	agent := s.StartAgent()
	s.Apply(s.GitRepo())
	s.AwaitBundle("shop-a", api.ErrApplied, `:fleet-default" cannot`)
	s.Kubectl("delete serviceaccount fleet-default -n $HOME")
	s.AwaitBundle("shop-a", api.ErrApplied, "no longer exists")

	// Neither a restart nor a new bundle escapes it.
	agent.Stop(s)
	s.Commit(plain("b", "{}", stage.ConfigMap(private, "b", "1")))
	s.StartAgent()
	s.AwaitBundle("shop-b", api.ErrApplied, "no longer exists")
	s.Must(stage.Same(s.Value(private, "a")+s.Value(private, "b"), stage.Absent+stage.Absent))

	s.Apply(s.GitRepo("serviceAccount: strong"))
	s.AwaitReady()
	s.Apply(s.GitRepo())
	s.Commit(plain("b", "{}", stage.ConfigMap(private, "b", "2")))
	s.AwaitValue(private, "b", "2")
}

// runAs makes the stage's commands run as a ServiceAccount with every right, and returns its token.
func runAs(s *stage.Stage, account string) (token string) {
	s.Apply(strongAccount(account))
	token = s.Kubectl("create token -n $HOME " + account)
	s.Plumbline.Kubeconfig = filepath.Join(s.TempDir(), "kubeconfig")
	s.Must(s.Cluster.WriteKubeconfig(s.Plumbline.Kubeconfig, token))
	return token
}

func accountRequired(s *stage.Stage, flags ...string) {
	runAs(s, "self")
	s.Apply(privateNamespace, weakAccount("weak"), strongAccount("strong"))
	s.Commit(plain("a", "{}", stage.ConfigMap("$NS", "a", "1")))
	s.Commit(plain("b", "serviceAccount: strong", stage.ConfigMap(private, "b", "1")))
	s.StartAgent(append(flags, "--require-service-account")...)
	s.Apply(s.GitRepo())
	s.AwaitBundle("shop-a", api.ErrApplied, "requires a ServiceAccount")
	s.AwaitBundle("shop-b", api.ErrApplied, "does not let a fleet.yaml choose")

	s.Apply(s.GitRepo("serviceAccount: self"))
	s.AwaitBundle("shop-a", api.ErrApplied, "the agent's own")
	s.AwaitBundle("shop-b", api.ErrApplied, "the agent's own")
	s.Must(stage.Same(s.Value("$NS", "a")+s.Value(private, "b"), stage.Absent+stage.Absent))
	// What was refused does not keep its GitRepo from going.
	s.Kubectl("delete gitrepo shop -n $WORKSPACE --timeout=90s")

	s.Apply(s.GitRepo("serviceAccount: strong"))
	s.AwaitReady()

	// The record names the strong account. A removal must not fall back on it.
	s.Apply(weakAccount("fleet-default"), s.GitRepo())
	s.AwaitBundle("shop-b", api.ErrApplied, "does not let a fleet.yaml choose")
	s.Commit(plain("a", "{}", stage.ConfigMap("$NS", "a", "2")), "b")
	s.AwaitValue("$NS", "a", "2")
	s.AwaitBundle("shop-b", api.ErrApplied, `:fleet-default" cannot`)
	s.Kubectl("delete serviceaccount fleet-default -n $HOME")
	s.AwaitBundle("shop-a", api.ErrApplied, "requires a ServiceAccount")
	s.AwaitBundle("shop-b", api.ErrApplied, "requires a ServiceAccount")
	s.Must(stage.Same(s.Value(private, "b"), "1"))

	s.Apply(s.GitRepo("serviceAccount: strong"))
	s.AwaitValue(private, "b", stage.Absent)
}

func accountRequiredByCommands(s *stage.Stage) {
	s.Apply(privateNamespace, weakAccount("weak"), vault(private))
	s.Commit(chart("a", "defaultNamespace: $NS", stage.ConfigMap("$NS", "a", "1")))
	pass, diff := "agent --once --name=shop --repo=$URL --require-service-account", "diff --name=shop --require-service-account "+s.Git.Dir
	want := func(line string, says ...string) {
		s.Helper()
		result := s.Plumbline.Run(s, strings.Fields(s.Expand(line))...)
		s.Must(stage.Contains(fmt.Sprintln("exit", result.ExitCode, result.Stdout, result.Stderr), says...))
	}
	want(diff, "exit 2", "requires a ServiceAccount")
	want(diff+" --service-account=weak", "exit 1")
	want(pass, "exit 1", "requires a ServiceAccount")
	want(pass+" --service-account=weak", "exit 0")
	want(diff, "exit 0") // The account is the GitRepo's.
	s.Commit(chart("a", "defaultNamespace: $NS", stage.ConfigMap("$NS", "a", "1")+`# {{ lookup "v1" "Secret" "$NS-private" "vault" }}`))
	want(diff, "exit 2", `:weak" cannot`)
}
