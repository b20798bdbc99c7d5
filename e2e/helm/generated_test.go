package helm

import (
	"encoding/base64"
	"fmt"
	"strings"
)

func (s *story) changed(what, got, before string) {
	s.Helper()
	if got == "" || got == before {
		s.Fatalf("%s is %q, and was %q", what, got, before)
	}
}

func (s *story) git(args ...string) string {
	s.Helper()
	out, err := s.agent.Repo.Git(s.Context(), args...)
	s.must(err)
	return strings.TrimSpace(out)
}

// keptByLookup has a password that is drawn only at first, before the one of chart(), which nothing keeps.
func keptByLookup() files {
	return template("z-kept", `{{- $old := lookup "v1" "Secret" .Release.Namespace "kept" }}
apiVersion: v1
kind: Secret
metadata: {name: kept}
data: {password: "{{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}"}`)
}

func sameRenderWithDrawnName(s *story) {
	s.commit(chart(), options(""), keptByLookup(), template("named", configMap("x-{{ randNumeric 8 }}", "a: b")))
	s.once()
	drawn := func() string { return s.password() + s.get("configmaps", "{..metadata.name}") }
	first := drawn()
	s.commit(files{"app/README.md": "A word."})
	s.once()
	s.equal("the password and the names", drawn(), first)
}

func sameRender(s *story) {
	s.commit(chart(), options(""), keptByLookup())
	s.once()
	passwords := func() string { return s.get("secret/web secret/kept", "{..password}") }
	first, installed := passwords(), s.git("rev-parse", "HEAD")

	s.kubectl(`patch configmap/web -p {"data":{"color":"pink"}}`)
	s.commit(files{"app/README.md": "A word."}, options("", "forceSyncGeneration: 1"))
	s.once()
	s.has("configmap/web", "{.data.color}", "red")
	s.equal("passwords", passwords(), first)

	s.commit(options("redraw: 1"))
	s.once()
	s.changed("after helm.redraw, the passwords", passwords(), first)

	s.git("reset", "--hard", installed)
	s.once()
	s.equal("passwords after the rollback", passwords(), first)

	unkept := s.password()
	s.kubectl(`patch secret/kept -p {"data":{"password":"cm90YXRlZA=="}}`)
	s.commit(files{"app/README.md": "Another word."})
	s.once()
	s.has("secret/kept", "{.data.password}", "cm90YXRlZA==")
	s.equal("the password beside a rotated one", s.password(), unkept)
	s.contains(s.helm("get manifest web"), unkept)
}

// chartReturns has a password in one text with a value from git.
func chartReturns(s *story) {
	bundle := []files{chart(), options(""), template("data", "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"),
		template("url", `{apiVersion: v1, kind: Secret, metadata: {name: url}, stringData: {url: "{{ randAlpha 9 }}@{{ .Values.color }}"}}`)}
	url := func() string {
		text, err := base64.StdEncoding.DecodeString(s.get("secret/url", "{.data.url}"))
		s.must(err)
		return string(text)
	}
	s.commit(append(bundle, files{"other/fleet.yaml": "defaultNamespace: $NS", "other/a.yaml": configMap("other", "a: b")})...)
	s.once()
	first, password := url(), s.password()
	s.remove("app")
	s.once()
	s.commit(append(bundle, options("values: {color: blue}"))...)
	s.once()
	s.equal("the text around the password", url(), strings.Replace(first, "@red", "@blue", 1))

	returned := s.git("rev-parse", "HEAD")
	s.remove("app")
	s.once()
	s.git("checkout", returned, "--", "app")
	s.git("mv", "app", "shop")
	s.commit()
	s.once()
	s.equal("password in another bundle", s.password(), password)
}

// sameRenderAfterTakeover has no draws in its record, like one that an earlier version stored.
func sameRenderAfterTakeover(s *story) {
	s.commit(chart(), options(""), files{"app/README.md": "A wrod."})
	s.install("")
	s.once()
	first := s.password()
	s.commit(files{"app/README.md": "A word."}, options("", "forceSyncGeneration: 1"))
	s.once()
	s.equal("password", s.password(), first)
	s.contains(s.helm("get manifest web"), first)
	kept := s.git("rev-parse", "HEAD")

	s.commit(options("values: {color: blue}"))
	s.once()
	s.changed("after an upgrade, the password", s.password(), first)

	s.git("reset", "--hard", kept)
	s.once()
	s.equal("password after the rollback", s.password(), first)
}

func drawUnderRule(s *story) {
	const rule = "diff: {comparePatches: [{kind: Secret, jsonPointers: [/data/password, /data/color]}]}"
	s.commit(chart(), options("", rule), template("secret",
		"apiVersion: v1\nkind: Secret\nmetadata: {name: web}\nstringData:\n  password: {{ randAlpha 16 }}\n  token: {{ randAlpha 16 }}\n  color: {{ .Values.color }}"))
	s.once()
	password, token := s.password(), s.get("secret/web", "{.data.token}")
	s.commit(options("values: {color: blue}", rule))
	s.once()
	s.equal("password", s.password(), password)
	s.changed("the token", s.get("secret/web", "{.data.token}"), token)
	s.has("secret/web", "{.data.color}", "Ymx1ZQ==")
}

func claimKeepsPassword(s *story) {
	const claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	bundle := []files{chart(), options(""), template("fixed", "{apiVersion: v1, kind: Secret, metadata: {name: fixed}, stringData: {a: b}}"),
		template("web", strings.Replace(deployment("example.test/web:1"), "Deployment", "StatefulSet", 1)+"  volumeClaimTemplates: [{metadata: {name: data}, "+claim+"}]")}
	s.commit(bundle...)
	s.once()
	s.gets("pvc/data-web-0", "{.metadata.name}", "data-web-0")
	password := s.password()

	s.remove("app")
	s.once()
	s.exists("secret/fixed", false)
	s.equal("kept password", s.password(), password)
	s.contains(s.get("-n plumbline-system gitrepo/$NS", "{.status}"), "data-web-0")

	s.commit(append(bundle, options("values: {color: blue}"))...)
	s.once()
	s.equal("password that is taken back", s.password(), password)

	s.remove("app")
	s.kubectl("annotate pvc/data-web-0 plumbline.dev/prune=true")
	s.once()
	s.exists("secret/web", false)
}

func movedChart(s *story) {
	s.commit(chart(), files{"app/fleet.yaml": "defaultNamespace: $NS"}, template("named", configMap("{{ .Release.Name }}", "a: b")))
	s.once()
	identity := func() string { return s.password() + s.uid("configmap/$NS-app") }
	before := identity()
	s.git("mv", "app", "shop")
	s.commit()
	advice := fmt.Sprintf("helm: {releaseName: %s-app}", s.name)
	s.once("moved from app", advice)
	s.equal("while it is held", identity(), before)

	s.commit(files{"shop/fleet.yaml": "defaultNamespace: $NS\n" + advice})
	s.once()
	s.equal("once git names the release", identity(), before)
	s.exists("configmap/$NS-shop", false)
}
