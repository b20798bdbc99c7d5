package hub

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/link/grant"
	"github.com/plumbline-gitops/plumbline/internal/testenv/controlplane"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// tokenOf returns the token that the agent in a namespace of a site holds.
func tokenOf(t *testing.T, s *site, namespace string) string {
	t.Helper()
	var stored struct{ Token string }
	must(t, json.Unmarshal(get[corev1.Secret](t, s.objects, namespace, "plumbline-hub-credentials").Data["credentials.json"], &stored))
	return stored.Token
}

func (f *fleet) clientWith(t *testing.T, token string) client.Client {
	t.Helper()
	config := f.hub.Cluster.Config(controlplane.Person)
	config.BearerToken = token
	c, err := client.New(config, client.Options{Scheme: f.objects.Scheme(), Mapper: f.objects.RESTMapper()})
	must(t, err)
	return c
}

func awaitLog(t *testing.T, d *harness.Daemon, words string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if !strings.Contains(d.Log(), words) {
			return fmt.Errorf("%q is missing from the log:\n%s", words, d.Tail())
		}
		return nil
	})
}

func (f *fleet) confinement(t *testing.T) {
	a := f.deploy(t, "confined", folders("a"))
	agent, ctx := f.clientWith(t, tokenOf(t, f.dev, "plumbline-system")), t.Context()
	own, other := a.deployment(t, f.dev, "a"), a.deployment(t, f.prod, "a")
	must(t, agent.Get(ctx, client.ObjectKeyFromObject(own), own))
	relabel := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"env":"prod"}}}`))
	for what, err := range map[string]error{
		"read another's deployment":  agent.Get(ctx, client.ObjectKeyFromObject(other), other),
		"report for another":         agent.Status().Update(ctx, other),
		"list all deployments":       agent.List(ctx, &api.BundleDeploymentList{}),
		"list another's Secrets":     agent.List(ctx, &corev1.SecretList{}, client.InNamespace(other.Namespace)),
		"list the GitRepos' Secrets": agent.List(ctx, &corev1.SecretList{}, client.InNamespace(workspace)),
		"change its own grant":       agent.Update(ctx, own),
		"change its own labels":      agent.Patch(ctx, get[api.Cluster](t, f.objects, workspace, "dev"), relabel),
	} {
		if !apierrors.IsForbidden(err) {
			t.Errorf("an agent that tries to %s gets: %v", what, err)
		}
	}
}

// The stories about joining have workspaces of their own, and further agents in other namespaces of a site.

func (f *fleet) tokens(t *testing.T) {
	f.kubectl(t, "create", "namespace", "tokens")
	late := f.hub.Invite(t, "late", "-n", "tokens", "--ttl", "25s")
	config := f.hub.Invite(t, "spare", "-n", "tokens")
	await(t, f.objects, "tokens", "spare", func(c *api.Cluster) bool { return c.Status.Display.State == "WaitCheckIn" })
	first := f.dev.Cluster.StartMember(t, config, "-n", "first")
	await(t, f.objects, "tokens", "spare", online)
	second := f.test.Cluster.StartMember(t, config, "-n", "second")
	awaitLog(t, second.Daemon, "another agent has used it")
	second.Daemon.Stop(t)

	harness.Eventually(t, func() error {
		if strings.Contains(f.kubectl(t, "get", "clusterregistrations", "-n", "tokens"), "late") {
			return errors.New("the invitation is still open")
		}
		return nil
	})
	awaitLog(t, f.test.Cluster.StartMember(t, late, "-n", "late").Daemon, "has expired")
	equal(t, "state", get[api.Cluster](t, f.objects, "tokens", "late").Status.Display.State, "WaitCheckIn")

	text, err := os.ReadFile(config)
	must(t, err)
	_, joinToken, _ := strings.Cut(string(text), "hub-token: ")
	logs := first.Daemon.Log() + second.Daemon.Log() + f.hub.Daemon.Log()
	for _, secret := range []string{strings.Fields(joinToken)[0], tokenOf(t, f.dev, "first")} {
		equal(t, "a log shows a token", strings.Contains(logs, secret), false)
	}
	f.kubectl(t, "delete", "clusters", "--all", "-n", "tokens")
}

func (f *fleet) renewalAndRemoval(t *testing.T) {
	f.kubectl(t, "create", "namespace", "leaving")
	member := f.prod.Cluster.StartMember(t, f.hub.Invite(t, "spare", "-n", "leaving"), "-n", "spare", "--hub-heartbeat", "2s", "--hub-renew-interval", "1s")
	a := &app{fleet: f, Repo: harness.NewRepo(f.owner), name: "leaving"}
	a.Commit(t, folders("a"))
	f.hub.Cluster.Apply(t, gitRepo("leaving", a.URL(), "targets: [{clusterName: spare}]", "correctDrift: {enabled: true}"), "-n", "leaving")
	await(t, f.objects, "leaving", "leaving", readyAt(a.Head))
	uid := get[corev1.ConfigMap](t, f.prod.objects, "leaving", "a").UID

	token := tokenOf(t, f.prod, "spare")
	await(t, f.prod.objects, "spare", "plumbline-hub-credentials", func(s *corev1.Secret) bool { return !strings.Contains(string(s.Data["credentials.json"]), token) })
	agent := f.clientWith(t, tokenOf(t, f.prod, "spare"))
	namespace := get[api.Cluster](t, f.objects, "leaving", "spare").Status.Namespace
	must(t, agent.List(t.Context(), &api.BundleDeploymentList{}, client.InNamespace(namespace)))

	equal(t, "exit status", f.hub.Run(t, "cluster", "remove", "spare", "-n", "leaving").ExitCode, 0)
	awaitLog(t, member.Daemon, "the hub refuses the credentials")
	if err := agent.List(t.Context(), &api.BundleDeploymentList{}, client.InNamespace(namespace)); !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err) {
		t.Errorf("a removed cluster's agent gets: %v", err)
	}
	awaitGone[api.BundleDeployment](t, f.objects, namespace, "leaving-a")
	f.kubectl(t, "delete", "gitrepo", "leaving", "-n", "leaving")
	a.edit(t, f.prod, "a", "value", "by hand")
	equal(t, "UID", a.awaitValue(t, f.prod, "a", "1").UID, uid)
}

func (f *fleet) sharing(t *testing.T) {
	const password = "correct-horse"
	repo := gittest.NewRepo(t)
	server := gittest.NewHTTPServer(t, gittest.HTTPOptions{TLS: true, Username: "deploy", Password: password})
	head := repo.Commit("First", folders("a"))
	secret := "{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {username: deploy, password: " + password + "}}"
	f.hub.Cluster.Apply(t, secret, "-n", workspace)
	f.dev.Cluster.Apply(t, secret, "-n", "plumbline-system")
	f.hub.Cluster.Apply(t, gitRepo("private", server.URL(repo), "clientSecretName: git", "pollingInterval: 5s",
		"caBundle: "+base64.StdEncoding.EncodeToString(server.CABundle), "targets: [{clusterName: dev}, {clusterName: prod}]"), "-n", workspace)
	copies := func(want ...int) {
		t.Helper()
		harness.Eventually(t, func() error {
			for i, s := range f.sites {
				var secrets corev1.SecretList
				// The story of the lagging hub shares its own credentials meanwhile.
				others := client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("metadata.name", grant.SharedName("lag"))}
				if must(t, f.objects.List(t.Context(), &secrets, client.InNamespace(f.namespaceOf(t, s)), others)); len(secrets.Items) != want[i] {
					return fmt.Errorf("%s can read %d Secrets", s.name, len(secrets.Items))
				}
			}
			return nil
		})
	}
	r := await(t, f.objects, workspace, "private", func(r *api.GitRepo) bool { return r.Status.Summary.Ready == 1 && r.Status.Summary.ErrApplied == 1 })
	contains(t, r.Status.Display.Message, "prod", "clientSecretName")
	copies(0, 0, 0)

	share := func(on bool) {
		f.kubectl(t, "patch", "gitrepo", "private", "--type=merge", "-p", fmt.Sprintf(`{"spec":{"shareCredentials":%t}}`, on))
	}
	share(true)
	await(t, f.objects, workspace, "private", readyAt(head))
	copies(1, 0, 1)

	github, appKey := gittest.NewGitHubServer(t)
	f.kubectl(t, "create", "secret", "generic", "github-app", "--from-literal=github_app_id=42", "--from-literal=github_app_installation_id=7",
		"--from-literal=github_app_private_key="+appKey)
	f.kubectl(t, "patch", "gitrepo", "private", "--type=merge", "-p", fmt.Sprintf(`{"spec":{"repo":%q,"caBundle":%q,"clientSecretName":"github-app"}}`,
		github.URL(repo), base64.StdEncoding.EncodeToString(github.CABundle)))
	await(t, f.objects, workspace, "private", readyAt(repo.Commit("Second", map[string]string{"a/map.yaml": configMap("a", "2")})))
	shown := f.kubectl(t, "get", "plumbline", "-A", "-o", "yaml") + f.hub.Daemon.Log() + f.prod.Daemon.Log()
	for _, secret := range []string{password, gittest.AppToken, strings.Split(appKey, "\n")[2]} {
		equal(t, "a status or a log shows "+secret, strings.Contains(shown, secret), false)
	}

	share(false)
	copies(0, 0, 0)
	f.kubectl(t, "delete", "gitrepo", "private")
	awaitGone[corev1.ConfigMap](t, f.prod.objects, "private", "a")
}
