package hub

import (
	"fmt"
	"strings"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

func (f *fleet) signatures(t *testing.T) {
	signer, stranger := gittest.NewSSHSigner(t, "ed25519"), gittest.NewSSHSigner(t, "ed25519")
	trust := func(cluster *harness.Cluster, namespace string, by gittest.SSHSigner) {
		cluster.Apply(t, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: signers}, stringData: {key.pub: %q}}", by.Public), "-n", namespace)
	}
	a := f.deploy(t, "signed", folders("a"), "targets: [{clusterName: dev}]", "pollingInterval: 500ms")
	sign := func(value string) string {
		_, err := a.Git(t.Context(), "config", "commit.gpgSign", "true")
		must(t, err)
		defer func() { _, _ = a.Git(t.Context(), "config", "commit.gpgSign", "false") }()
		return a.Commit(t, map[string]string{"a/map.yaml": configMap("a", value)})
	}
	for name, value := range map[string]string{"gpg.format": "ssh", "user.signingKey": signer.File} {
		_, err := a.Git(t.Context(), "config", name, value)
		must(t, err)
	}
	says := func(text string) {
		t.Helper()
		await(t, f.objects, workspace, a.name, func(r *api.GitRepo) bool { return strings.Contains(r.Status.Error+r.Status.Display.Message, text) })
	}
	trust(f.hub.Cluster, workspace, signer)
	trust(f.dev.Cluster, "plumbline-system", stranger)
	f.kubectl(t, "patch", "gitrepo", a.name, "--type=merge", "-p", `{"spec":{"verify":{"secretName":"signers"}}}`)
	says("is not signed")

	// The agent goes by its own keys, whatever the hub has found.
	sign("2")
	says("is signed by a key that is not trusted")
	equal(t, "the level of the grant", a.deployment(t, f.dev, "a").Spec.Grant.AgentLevel, 3)
	equal(t, "before the agent trusts the key", a.value(t, f.dev, "a"), "1")
	trust(f.dev.Cluster, "plumbline-system", signer)
	a.awaitReady(t)
	equal(t, "once it does", a.value(t, f.dev, "a"), "2")

	// The commit before is from the time without signatures.
	f.run(t, 0, "rollback", a.name)
	await(t, f.objects, workspace, a.name+"-a", func(b *api.Bundle) bool { return strings.Contains(b.Status.Rollout.WaitingFor, "is not signed") })
	equal(t, "after a refused rollback", a.value(t, f.dev, "a"), "2")
	sign("3")
	a.awaitReady(t)
	f.run(t, 0, "rollback", a.name)
	a.awaitValue(t, f.dev, "a", "2")

	// An unsigned commit removes nothing, and drift is still judged.
	f.kubectl(t, "patch", "gitrepo", a.name, "--type=merge", "-p", `{"spec":{"allowEmpty":true}}`)
	a.Remove(t, "a")
	a.Commit(t, map[string]string{"README.md": "Nothing is left."})
	says("commit " + a.Head[:7])
	a.edit(t, f.dev, "a", "value", "hand")
	await(t, f.objects, a.namespaceOf(t, f.dev), a.name+"-a", func(d *api.BundleDeployment) bool { return len(d.Status.ModifiedStatus) == 1 })
	equal(t, "a removal was granted", a.deployment(t, f.dev, "a").Spec.Grant.Remove, false)
}
