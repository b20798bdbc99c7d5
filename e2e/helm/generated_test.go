package helm

import (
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

// sameRender has a password that lookup keeps and that is drawn only at first, before one that nothing keeps.
func sameRender(s *story) {
	s.commit(chart(), options(""), template("z-kept", `{{- $old := lookup "v1" "Secret" .Release.Namespace "kept" }}
apiVersion: v1
kind: Secret
metadata: {name: kept}
data: {password: "{{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}"}`))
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
