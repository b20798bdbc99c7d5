package helm

import (
	"strings"

	"github.com/plumbline-gitops/plumbline/internal/testenv/charttest"
)

func pinnedRange(s *story) {
	server := charttest.NewRepository(s, charttest.Options{})
	publish := func(version, build string) {
		server.Publish(charttest.Package(s, "web", version, map[string]string{"templates/a.yaml": configMap("web", "is: "+build+" {{ .Values.color }}")}))
	}
	paint := func(color string) { s.apply(configMap("values", "values.yaml: 'color: "+color+"'"), "-n", s.name) }
	source := "repo: '" + server.URL + "', chart: web, version: ^1, valuesFrom: [{configMapKeyRef: {name: values}}]"
	s.kubectl("create namespace $NS")
	paint("red")
	publish("1.0.0", "first")
	s.commit(options(source))
	s.once()

	publish("1.1.0", "second")
	paint("blue")
	forecast := s.agent.Run(s, "diff", s.agent.Repo.Dir, "--name", s.name).Stdout
	if !strings.Contains(forecast, "first blue") {
		s.Fatalf("diff does not use the pin:\n%s", forecast)
	}
	s.agent.CacheDir = s.TempDir()
	s.once()
	s.has("configmap/web", "{.data.is}", "first blue")
	s.contains(s.agent.Run(s, "status", "--name", s.name).Stdout, "web 1.0.0")

	publish("1.0.0", "forged")
	paint("pink")
	s.agent.CacheDir = s.TempDir()
	s.once("not the archive that was pinned", "plumbline sync")
	s.has("configmap/web", "{.data.is}", "first blue")

	s.agent.Flags = []string{"--force-sync-generation", "1"}
	s.once()
	s.has("configmap/web", "{.data.is}", "second pink")

	publish("1.2.0", "third")
	s.commit(options(source + ", values: {size: 2}"))
	s.once()
	s.has("configmap/web", "{.data.is}", "third pink")
	s.contains(s.agent.Run(s, "history", s.name).Stdout, "web 1.0.0", "web 1.1.0", "web 1.2.0")
}
