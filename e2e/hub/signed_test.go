package hub

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

// trustSigners makes the keys the only ones in the Secret named signers.
func trustSigners(t *testing.T, cluster *harness.Cluster, namespace string, signers ...gittest.SSHSigner) {
	t.Helper()
	var keys []byte
	for _, signer := range signers {
		keys = append(keys, signer.Public...)
	}
	cluster.Apply(t, fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: signers}, stringData: {keys.pub: %q}}", keys), "-n", namespace)
}

func (a *app) signedCommit(t *testing.T, by gittest.SSHSigner, files map[string]string) {
	t.Helper()
	configure := func(name, value string) {
		_, err := a.Git(t.Context(), "config", name, value)
		must(t, err)
	}
	for name, value := range map[string]string{"gpg.format": "ssh", "gpg.ssh.program": by.Keygen, "user.signingKey": by.File, "commit.gpgSign": "true"} {
		configure(name, value)
	}
	a.Commit(t, files)
	configure("commit.gpgSign", "false")
}

func (f *fleet) signatures(t *testing.T) {
	signer, stranger := gittest.NewSSHSigner(t, "ed25519"), gittest.NewSSHSigner(t, "ed25519")
	a := f.deploy(t, "signed", folders("a", "b"), "targets: [{clusterName: dev}]", "pollingInterval: 500ms")
	sign := func(value string) { a.signedCommit(t, signer, map[string]string{"a/map.yaml": configMap("a", value)}) }
	says := func(text string) {
		t.Helper()
		await(t, f.objects, workspace, a.name, func(r *api.GitRepo) bool { return strings.Contains(r.Status.Error+r.Status.Display.Message, text) })
	}
	trustSigners(t, f.hub.Cluster, workspace, signer, stranger)
	trustSigners(t, f.dev.Cluster, "plumbline-system", stranger)
	f.kubectl(t, "patch", "gitrepo", a.name, "--type=merge", "-p", `{"spec":{"verify":{"secretName":"signers"}}}`)
	says("is not signed")

	// The agent goes by its own keys, whatever the hub has found.
	sign("2")
	says("is signed by a key that is not trusted")
	equal(t, "the level of the grant", a.deployment(t, f.dev, "a").Spec.Grant.AgentLevel, 3)
	equal(t, "before the agent trusts the key", a.value(t, f.dev, "a"), "1")
	trustSigners(t, f.dev.Cluster, "plumbline-system", signer)
	a.awaitReady(t)
	equal(t, "once it does", a.value(t, f.dev, "a"), "2")

	// The commit before is from the time without signatures.
	f.run(t, 0, "rollback", "bundle/"+a.name+"-a")
	await(t, f.objects, workspace, a.name+"-a", func(b *api.Bundle) bool { return strings.Contains(b.Status.Rollout.WaitingFor, "is not signed") })
	equal(t, "after a refused rollback", a.value(t, f.dev, "a"), "2")
	signed := a.Head
	sign("3")
	a.awaitReady(t)
	f.run(t, 0, "rollback", "bundle/"+a.name+"-a", "--to", signed)
	a.awaitValue(t, f.dev, "a", "2")

	// A commit that only the hub trusts is never named as running, though a signed one has the same bundle.
	a.signedCommit(t, stranger, map[string]string{"a/map.yaml": configMap("a", "4")})
	says("is signed by a key that is not trusted")
	refused := a.Head
	a.signedCommit(t, signer, map[string]string{"b/map.yaml": configMap("b", "4")})
	a.awaitReady(t)
	d := a.deployment(t, f.dev, "a")
	equal(t, "the granted commit", d.Spec.Grant.Commit, refused)
	equal(t, "the commit that runs", d.Status.Commit, a.Head)
	equal(t, "its value", a.value(t, f.dev, "a"), "4")

	// Nor does it remove a bundle that the signed head has, though broken, so that no new grant comes.
	a.Remove(t, "b")
	a.signedCommit(t, stranger, nil)
	says("is signed by a key that is not trusted")
	a.signedCommit(t, signer, map[string]string{"a/map.yaml": configMap("a", "5"), "b/fleet.yaml": "{"})
	await(t, f.objects, d.Namespace, a.name+"-b", func(d *api.BundleDeployment) bool {
		return strings.Contains(d.Status.Message, "does not remove the bundle")
	})
	equal(t, "the bundle that stays", a.value(t, f.dev, "b"), "4")
	a.signedCommit(t, signer, folders("b"))
	a.awaitReady(t)

	// An unsigned commit removes nothing, and drift is still judged.
	f.kubectl(t, "patch", "gitrepo", a.name, "--type=merge", "-p", `{"spec":{"allowEmpty":true}}`)
	a.Remove(t, "a", "b")
	a.Commit(t, map[string]string{"README.md": "Nothing is left."})
	says("commit " + a.Head[:7])
	a.edit(t, f.dev, "a", "value", "hand")
	await(t, f.objects, a.namespaceOf(t, f.dev), a.name+"-a", func(d *api.BundleDeployment) bool { return len(d.Status.ModifiedStatus) == 1 })
	equal(t, "a removal was granted", a.deployment(t, f.dev, "a").Spec.Grant.Remove, false)

	// Deleting the GitRepo needs no signature.
	f.kubectl(t, "delete", "gitrepo", a.name)
	awaitGone[api.BundleDeployment](t, f.objects, d.Namespace, d.Name)
}

// requireSignatures has the hub check commits for an agent that sees none, and has no keys.
func (g *airGap) requireSignatures(t *testing.T) {
	old, fresh := gittest.NewSSHSigner(t, "ed25519"), gittest.NewSSHSigner(t, "ed25519")
	held := func(because string) {
		t.Helper()
		await(t, g.objects, gap, gap+"-shop", func(b *api.Bundle) bool {
			return b.Status.Rollout.Phase == api.Held && strings.Contains(b.Status.Rollout.WaitingFor, because)
		})
	}
	pause := func(paused bool) {
		g.kubectl(t, "-n", gap, "patch", "clusters.plumbline.dev", "ship", "--type=merge", "-p", fmt.Sprintf(`{"spec":{"paused":%t}}`, paused))
	}
	trustSigners(t, g.hub.Cluster, gap, old)
	g.kubectl(t, "-n", gap, "patch", "gitrepo", gap, "--type=merge", "-p", `{"spec":{"verify":{"secretName":"signers"}}}`)
	held("is not signed")
	d := g.awaitShop(t, g.repo.SignedCommit(old, "Turn white", shopFiles("white")), "white from 1.1.0")

	t.Log("A key that is withdrawn stops its commit's rollout.")
	pause(true)
	await(t, g.objects, d.Namespace, d.Name, func(d *api.BundleDeployment) bool { return d.Spec.Grant.Paused })
	stopped := g.repo.SignedCommit(old, "Turn black", shopFiles("black"))
	await(t, g.objects, gap, d.Name, func(b *api.Bundle) bool { return b.Status.Commit == stopped })
	trustSigners(t, g.hub.Cluster, gap, fresh)
	held("is signed by a key that is not trusted")
	pause(false)
	await(t, g.objects, gap, "ship", func(c *api.Cluster) bool { return c.Status.ObservedGeneration == c.Generation })
	d = g.awaitShop(t, g.repo.SignedCommit(fresh, "Turn grey", shopFiles("grey")), "grey from 1.1.0")
	equal(t, "the stopped commit ran", slices.ContainsFunc(d.Status.History, func(r api.Revision) bool { return r.Commit == stopped }), false)
}
