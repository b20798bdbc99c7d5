package helm

const managedBy = `{.metadata.labels.app\.kubernetes\.io/managed-by}`

// labelled names another manager, and has a key only while the color is blue.
func labelled() files {
	return template("map", `apiVersion: v1
kind: ConfigMap
metadata: {name: web, labels: {app.kubernetes.io/managed-by: operator}}
data:
  color: {{ .Values.color }}
  {{ if eq .Values.color "blue" }}extra: key{{ end }}
`)
}

func leavingForHelm(s *story) {
	s.commit(chart(), labelled(), options(""))
	s.once()
	s.has("configmap/web", managedBy, "Helm")
	s.commit(options("values: {color: blue}"))
	s.once()

	s.helm("rollback web")
	s.has("configmap/web", "{.data}", `{"color":"red"}`)
	s.helm("upgrade web ./app --set color=green,image=example.test/web:2")
	s.has("configmap/web", "{.data}", `{"color":"green"}`)
	s.has("deployment/web", "{..image}", "example.test/web:2")
	s.helm("uninstall web")
	s.exists("configmap/web", false)
}

// Helm 4 applied these revisions server-side, and the agent now owns their fields too.
func leavingAfterTakeover(s *story) {
	s.commit(chart(), labelled(), options("values: {color: blue}"))
	s.install("")
	s.helm("upgrade web ./app --set color=blue")
	s.once()
	s.has("configmap/web", managedBy, "Helm")
	s.history("[{1 superseded} {2 deployed}]")
	s.helm("rollback web 1")
	s.has("configmap/web", "{.data}", `{"color":"red"}`)

	s.helm("upgrade web ./app --server-side=true --force-conflicts --set color=green")
	s.helm("upgrade web ./app --set color=black")
	s.commit(options("maxHistory: 10, values: {color: white}"))
	s.once()
	s.helm("rollback web 4")
	s.has("configmap/web", "{.data}", `{"color":"green"}`)
}
