package access

import (
	"encoding/base64"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
	"github.com/plumbline-gitops/plumbline/e2e/faults/stage"
	"github.com/plumbline-gitops/plumbline/internal/status"
)

// sopsFile returns a key, or a file that the sops program made.
func sopsFile(s *stage.Stage, name string) string {
	data, err := os.ReadFile("../../../bundle/internal/sops/testdata/" + name)
	s.Must(err)
	return string(data)
}

func setKey(s *stage.Stage, name, key string) {
	s.Apply(secret("$HOME", name, map[string]string{"identity.agekey": sopsFile(s, "keys/"+key+".agekey")}))
}

const decryptedTemplate = `apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {value: {{ .Values.password }}, sum: {{ sha256sum .Values.password | quote }} }
`

func encryptedFiles(s *stage.Stage, manifest, values string) stage.Files {
	files := chart("chart", "defaultNamespace: $NS\nhelm: {valuesFiles: [secrets.yaml]}", decryptedTemplate)
	files["chart/secrets.yaml"] = sopsFile(s, "encrypted/"+values)
	files["plain/fleet.yaml"] = "defaultNamespace: $NS\n"
	files["plain/secret.yaml"] = sopsFile(s, "encrypted/"+manifest)
	return files
}

func decryptedValuesStayHidden(s *stage.Stage) {
	x, cache := newSearch(s), s.TempDir()
	x.markers["in a Secret"], x.markers["in a ConfigMap"], x.markers["in values"] = "correct-horse-7", "battery-staple-9", "tr0ub4dor-values"
	x.markers["changed"], x.markers["a key"] = "changed-horse-8", "AGE-SECRET-KEY"
	for what, word := range maps.Clone(x.markers) { // These are too short for the search to decode.
		x.markers[what+", in base64"] = base64.StdEncoding.EncodeToString([]byte(word))
	}
	setKey(s, "another-teams", "a")
	s.Commit(encryptedFiles(s, "secret.yaml", "values.yaml"))
	agent := x.startAgent("--repo="+s.URL, "--name=shop", "--decryption-secret=keys", "--cache-dir="+cache)

	// The key comes late, and is at first the wrong one.
	s.AwaitBundle("shop-plain", api.ErrApplied, "plain/secret.yaml", "Secret keys does not exist")
	setKey(s, "keys", "b")
	s.AwaitBundle("shop-chart", api.ErrApplied, "chart/secrets.yaml", "no key in Secret keys")
	x.Must(stage.Same(s.Kubectl("get secrets,configmaps -n $NS -o name"), ""))
	setKey(s, "keys", "a")
	s.AwaitReady()
	x.holds(s.Kubectl("get secrets,configmaps -n $NS -o json"), "in a Secret", "in a ConfigMap", "in values")
	x.markers["a checksum"] = s.Kubectl("get configmap app -n $NS -o jsonpath={.data.sum}")

	// Neither the same values encrypted anew, nor a file with a wrong MAC, change anything.
	versions := func() string {
		return s.Kubectl("get secrets,configmaps -n $NS -o jsonpath={.items[*].metadata.resourceVersion}")
	}
	before, again := versions(), encryptedFiles(s, "secret-again.yaml", "values-again.yaml")
	s.Commit(stage.Files{"plain/secret.yaml": strings.Replace(again["plain/secret.yaml"], "name: db", "name: edited", 1)})
	s.AwaitBundle("shop-plain", api.ErrApplied, "the MAC does not match")
	s.Commit(again)
	s.AwaitReady()
	x.Must(stage.Same(versions(), before))

	s.Commit(encryptedFiles(s, "secret-changed.yaml", "values.yaml"))
	s.AwaitReady()
	x.holds(s.Kubectl("get secret db -n $NS -o json"), "changed")

	s.Kubectl(`patch configmap app -n $NS -p {"data":{"value":"x","sum":"y"}}`)
	s.Kubectl(`patch configmap settings -n $NS -p {"data":{"dsn":"x"}}`)
	s.AwaitBundle("shop-chart", api.Modified)
	s.AwaitBundle("shop-plain", api.Modified)
	x.everywhere(agent, "shop-chart", "shop-plain")
	for _, command := range []string{"diff --name=shop ", "diff --name=shop -o json "} {
		x.Must(stage.Contains(x.run(command+s.Git.Dir), "dsn", "(hidden)"))
	}
	x.Must(stage.Contains(x.run("render "+s.Git.Dir), "password: (encrypted)"))
	x.Must(stage.Same(s.Plumbline.Run(s, "lint", s.Git.Dir).ExitCode, 0))
	x.Must(filepath.WalkDir(cache, func(name string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(name) // A folder has none.
		x.clean("the cache", string(data))
		return err
	}))
}

// decryptsUnderAHub has no key on the hub's side, and an account that may not read the key.
func decryptsUnderAHub(s *stage.Stage, joining string) {
	setKey(s, "keys", "a")
	s.Commit(encryptedFiles(s, "secret.yaml", "values.yaml"))
	s.StartAgent(joining)
	s.Apply(weakAccount("weak"), s.GitRepo("serviceAccount: weak"))
	stage.Await(s, status.Ref("Bundle", s.Workspace, "shop-chart"), func(b *api.Bundle) error {
		return stage.Contains(inJSON(b.Status), "set decryptionSecretName")
	})
	s.Apply(s.GitRepo("serviceAccount: weak", "decryptionSecretName: keys"))
	s.AwaitReady()
	s.Commit(encryptedFiles(s, "secret.yaml", "values-changed.yaml"))
	s.AwaitValue("$NS", "app", "an0ther-values")
	s.AwaitReady()

	// The key is rotated, and the old one is removed too early for a rollback.
	s.Apply(secret("$HOME", "keys", map[string]string{"identity.agekey": sopsFile(s, "keys/a.agekey") + sopsFile(s, "keys/b.agekey")}))
	version := func() string { return s.Kubectl("get secret db -n $NS -o jsonpath={.metadata.resourceVersion}") }
	before := version()
	s.Commit(stage.Files{"plain/secret.yaml": sopsFile(s, "encrypted/secret-for-b.yaml")})
	s.AwaitReady()
	setKey(s, "keys", "b")
	s.Must(stage.Same(s.Plumbline.Run(s, "rollback", "bundle/shop-plain", "-n", s.Workspace).ExitCode, 0))
	stage.Await(s, status.Ref("Bundle", s.Workspace, "shop-plain"), func(b *api.Bundle) error {
		return stage.Contains(inJSON(b.Status), "no key in Secret keys")
	})
	s.Must(stage.Same(version(), before))
}
