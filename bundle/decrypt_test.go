package bundle_test

import (
	"context"
	"encoding/base64"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

func sopsSample(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile("internal/sops/testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// encrypted returns a file that the sops program made.
func encrypted(t *testing.T, name string) string { return sopsSample(t, "encrypted/"+name) }

// withKey is a scene on a cluster where the Secrets "a" and "b" each hold the key of that name.
func withKey(t *testing.T, secret string, f files) scene {
	all := map[string]string{"a": sopsSample(t, "keys/a.agekey"), "b": sopsSample(t, "keys/b.agekey")}
	keys := func(_ context.Context, name string) (map[string][]byte, bool, error) {
		return map[string][]byte{"identity.agekey": []byte(all[name])}, all[name] != "", nil
	}
	return scene{files: f, repo: bundle.Repo{Paths: []string{"app"}, DecryptionSecret: secret}, env: bundle.Env{Keys: keys}}
}

func withoutCluster(f files) scene { return scene{files: f, repo: bundle.Repo{Paths: []string{"app"}}} }

const valuesInConfigMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata: {all: {{ toJson .Values | quote }} }\n"

// usesOf returns a repository for each place in which an encrypted manifest or values file can be.
func usesOf(manifest, values string) map[string]files {
	return map[string]files{
		"raw":              {"app/s.yaml": manifest},
		"raw template":     {"app/fleet.yaml": "", "app/templates/s.yaml": manifest},
		"overlay":          {"app/fleet.yaml": "yaml: {overlays: [x]}", "app/s.yaml": configMap("old"), "app/overlays/x/s.yaml": manifest},
		"resource":         {"app/kustomization.yaml": "resources: [s.yaml]", "app/s.yaml": manifest},
		"patch":            {"app/kustomization.yaml": "resources: [r.yaml]\npatches: [{path: s.yaml}]", "app/s.yaml": manifest, "app/r.yaml": configMap("settings") + "---\n" + strings.Replace(configMap("db"), "ConfigMap", "Secret", 1)},
		"generator's file": {"app/kustomization.yaml": "configMapGenerator: [{name: app, files: [v.yaml]}]", "app/v.yaml": values},
		"chart template":   {"app/Chart.yaml": chartYAML, "app/templates/s.yaml": manifest},
		"chart's values":   {"app/Chart.yaml": chartYAML, "app/values.yaml": values, "app/templates/c.yaml": valuesInConfigMap},
		"values below a folder named templates": {"app/fleet.yaml": "helm: {chart: templates/c}", "app/templates/c/Chart.yaml": chartYAML,
			"app/templates/c/values.yaml": values, "app/templates/c/templates/c.yaml": valuesInConfigMap},
		"valuesFiles": {"app/Chart.yaml": chartYAML, "app/fleet.yaml": "helm: {valuesFiles: [v.yaml]}", "app/v.yaml": values, "app/templates/c.yaml": valuesInConfigMap},
		"chart's file": {"app/Chart.yaml": chartYAML, "app/files/v.yaml": values,
			"app/templates/c.yaml": configMap("app") + `data: {all: {{ .Files.Get "files/v.yaml" | quote }} }`},
	}
}

func textOf(t *testing.T, rendered *bundle.Rendered) (text string) {
	t.Helper()
	for _, object := range rendered.All() {
		data, err := object.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		text += string(data)
	}
	return text
}

func TestEncryptedFilesInEachPlace(t *testing.T) {
	again := usesOf(encrypted(t, "secret-again.yaml"), encrypted(t, "values-again.yaml"))
	changed := usesOf(encrypted(t, "secret-changed.yaml"), encrypted(t, "values-changed.yaml"))
	for use, f := range usesOf(encrypted(t, "secret.yaml"), encrypted(t, "values.yaml")) {
		t.Run(use, func(t *testing.T) {
			s := withKey(t, "a", f)
			rendered := s.render(t)
			want := []string{"correct-horse-7", "battery-staple-9", "a{{ b }}${ c }"}
			if strings.Contains(use, "file") || strings.Contains(use, "values") {
				want = []string{"tr0ub4dor-values", "a${ .Nope }b", "global.fleet.clusterLabels.env", "4815162342"}
			}
			says(t, textOf(t, rendered), want...)
			for _, value := range want {
				equal(t, slices.Contains(rendered.Sensitive, value), true)
			}
			equal(t, strings.Contains(textOf(t, rendered), "sops"), false)
			equal(t, rendered.Warnings, nil)

			// On the cluster only the plain text counts. A hub notices any change.
			equal(t, withKey(t, "a", again[use]).inputs(t), s.inputs(t))
			equal(t, withKey(t, "a", changed[use]).inputs(t) != s.inputs(t), true)
			equal(t, withoutCluster(changed[use]).inputs(t) != withoutCluster(f).inputs(t), true)

			withKey(t, "b", f).fails(t, ".yaml: sops: no key in Secret b decrypts the file")
			withKey(t, "c", f).fails(t, "Secret c does not exist")
			withKey(t, "", f).fails(t, "set decryptionSecretName")

			offline := withoutCluster(f).render(t)
			says(t, textOf(t, offline), "(encrypted)")
			says(t, strings.Join(offline.Unread, "\n"), ".yaml: only an agent decrypts this file")
			equal(t, len(offline.Objects), len(rendered.Objects))
		})
	}
}

func TestGeneratorsDecrypt(t *testing.T) {
	f := files{
		"app/kustomization.yaml": "secretGenerator: [{name: s, envs: [app.env], files: [blob.bin, app.ini]}]\n" +
			"configMapGenerator: [{name: c, envs: [app.env.enc]}, {name: open, literals: [a=b]}]",
	}
	for _, name := range []string{"app.env", "app.env.enc", "blob.bin", "app.ini"} {
		f["app/"+name] = encrypted(t, name)
	}
	rendered := withKey(t, "a", f).render(t)
	inBase64 := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	says(t, textOf(t, rendered), inBase64("env-t0ken-value"), `"TOKEN":"env-t0ken-value"`)
	says(t, strings.ReplaceAll(textOf(t, rendered), `\n`, ""), inBase64(sopsSample(t, "plain/blob.bin")), inBase64(sopsSample(t, "decrypted/app.ini")))
	for _, object := range rendered.Objects { // The suffix is a digest of the values.
		name, suffix, _ := strings.Cut(object.GetName(), "-")
		equal(t, slices.Contains(rendered.Sensitive, suffix), name != "open")
	}
	equal(t, len(withoutCluster(f).render(t).Objects), 3)
}

func TestAChecksumOfDecryptedValuesIsSensitive(t *testing.T) {
	f := usesOf("", encrypted(t, "values.yaml"))["valuesFiles"]
	f["app/templates/c.yaml"] = configMap("app") + "data: {sum: {{ sha256sum .Values.password }} }"
	rendered := withKey(t, "a", f).render(t)
	equal(t, slices.Contains(rendered.Sensitive, strings.Trim(field(t, rendered.Objects[0], "data.sum"), `"`)), true)
}

func TestErrorsHideDecryptedValues(t *testing.T) {
	for title, f := range map[string]files{
		"Helm": usesOf("", encrypted(t, "values.yaml"))["valuesFiles"].with(files{"app/templates/c.yaml": "{{ fail (toJson .Values) }}"}),
		"kustomize": {"app/s.yaml": encrypted(t, "secret.yaml"), "app/kustomization.yaml": "resources: [s.yaml]\n" +
			"replacements: [{source: {kind: ConfigMap, fieldPath: data.dsn, options: {delimiter: '/', index: 3}}, targets: [{select: {kind: Secret}}]}]"},
	} {
		s := withKey(t, "a", f)
		_, err := s.deploy(t).Render(t.Context(), s.env)
		if err == nil || !strings.Contains(err.Error(), "(hidden)") || regexp.MustCompile("tr0ub4dor|4815162342|battery").MatchString(err.Error()) {
			t.Errorf("%s: %v", title, err)
		}
		_, err = s.deploy(t).Render(t.Context(), bundle.Env{})
		equal(t, errors.Is(err, bundle.ErrUndecrypted), true)
	}
}

func TestCiphertextIsNeverRendered(t *testing.T) {
	bare := regexp.MustCompile(`(?ms)^sops:.*?version: \S+\n`).ReplaceAllString(encrypted(t, "secret.yaml"), "")
	env := regexp.MustCompile(`(?m)^sops_.*\n`).ReplaceAllString(encrypted(t, "app.env"), "")
	for _, f := range []files{{"app/s.yaml": bare}, {"app/kustomization.yaml": "secretGenerator: [{name: s, envs: [e.env]}]", "app/e.env": env}} {
		withKey(t, "a", f).fails(t, "has a value that sops has encrypted")
		withoutCluster(f).fails(t, "has a value that sops has encrypted")
	}
}

func TestWhatIsNotDeployedNeedsNoKey(t *testing.T) {
	values := encrypted(t, "values.yaml")
	forOperator := regexp.MustCompile(`kind: \w+`).ReplaceAllString(encrypted(t, "secret.yaml"), "kind: SopsSecret")
	for _, secret := range []string{"", "b"} {
		for _, f := range []files{
			{"app/c.yaml": configMap("c"), "app/other-values.yaml": values},
			{"app/Chart.yaml": chartYAML, "app/templates/c.yaml": configMap("c"), "app/prod/values.yaml": values},
			{"app/s.yaml": forOperator},
		} {
			s := withKey(t, secret, f)
			s.inputs(t)
			equal(t, len(s.render(t).Objects) > 0, true)
		}
	}
}

func TestAWhollyEncryptedObject(t *testing.T) {
	f := files{"app/s.yaml": encrypted(t, "secret-whole.yaml")}
	rendered := withKey(t, "a", f).render(t)
	equal(t, []string{rendered.Objects[0].GetName(), rendered.Objects[1].GetKind()}, []string{"db", "ConfigMap"})
	offline := withoutCluster(f)
	equal(t, len(offline.render(t).Objects), 0)
	equal(t, offline.deploy(t).OfflineWarnings(offline.render(t)), offline.render(t).Unread)
}

func TestFieldsMadeFromDecryptedValuesAreHidden(t *testing.T) {
	made := map[string]string{
		"url":     `printf "redis://app:%s@cache" .Values.short`,
		"setting": `printf "port: 80\npin: %v\n" .Values.pin`,
		"header":  `printf "me:%s" .Values.seven | b64enc | printf "Basic %s"`,
		"encoded": `printf "me:%s" .Values.short | b64enc`,
		"decoded": `b64dec .Values.encoded`,
		"lines":   `indent 2 .Values.codes | printf "codes:\n%s"`,
		"rounded": `int64 .Values.id`,
	}
	template := configMap("app") + "data:\n  open: port 7310 of x7qz\n"
	for key, pipeline := range made {
		template += "  " + key + ": {{ " + pipeline + " | quote }}\n"
	}
	rendered := withKey(t, "a", usesOf("", encrypted(t, "values-short.yaml"))["valuesFiles"].with(files{"app/templates/c.yaml": template})).render(t)
	want := map[string]any{"open": "port 7310 of x7qz"}
	for key := range made {
		want[key] = redact.Hidden
	}
	equal[any](t, redact.New(redact.Known{Given: rendered.Sensitive}).Tree(rendered.Objects[0].Object["data"], redact.Place{}), want)
}

func TestAFileForAnotherKeyTypeIsDeployedWhole(t *testing.T) {
	forKMS := strings.NewReplacer(" age:", " kms:", `"age":`, `"kms":`, "sops_age_", "sops_kms_").Replace
	values := forKMS(encrypted(t, "values.yaml"))
	for use, f := range usesOf(forKMS(encrypted(t, "secret.yaml")), values) {
		withKey(t, "a", f).fails(t, "only age keys are supported")
		for _, s := range []scene{withKey(t, "", f), withoutCluster(f)} {
			if !strings.HasSuffix(use, "'s file") {
				s.fails(t, "only age keys are supported")
				continue
			}
			s.inputs(t)
			says(t, textOf(t, s.render(t)), "password: ENC[", "kms:")
		}
	}
	withKey(t, "", files{"app/kustomization.yaml": "secretGenerator: [{name: s, envs: [e.env]}]", "app/e.env": forKMS(encrypted(t, "app.env"))}).
		fails(t, "app/e.env", "only age keys are supported")
	withKey(t, "", files{"app/kustomization.yaml": "resources: [s.enc]", "app/s.enc": forKMS(encrypted(t, "blob.bin"))}).fails(t, "app/s.enc")
}

func TestAnEncryptedDocumentInsideAnObjectStays(t *testing.T) {
	inner := strings.ReplaceAll("\n"+encrypted(t, "values.yaml"), "\n", "\n    ")
	for _, spec := range []string{"\n  manifests:\n  -" + inner, "\n  text: |" + inner} {
		for _, secret := range []string{"", "a"} {
			s := withKey(t, secret, files{"app/p.yaml": "apiVersion: x.example/v1\nkind: Policy\nmetadata: {name: p}\nspec:" + spec})
			says(t, textOf(t, s.render(t)), "ENC[AES256_GCM", "!tr0ub4dor")
		}
	}
}

func TestAnEncryptedKustomizationIsRefused(t *testing.T) {
	f := files{"app/kustomization.yaml": encrypted(t, "values.yaml")}
	withKey(t, "a", f).fails(t, "app/kustomization.yaml: sops: a kustomization cannot be encrypted")
	withoutCluster(f).fails(t, "a kustomization cannot be encrypted")
}
