package input_test

import (
	"encoding/base64"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plumbline-gitops/plumbline/e2e/harness"
	"github.com/plumbline-gitops/plumbline/internal/testenv/gittest"
)

const marker = "plantedmarker7f3a"

// markers plants a marker in files of every kind that a bundle can name, and in the agent's
// environment. The repository comes over HTTP, because a local one may use other local ones.
func markers(t *testing.T, cluster *harness.Cluster) {
	private := gittest.NewRepo(t)
	privateCommit := private.Commit("Plant", files{
		"a.yaml": configMap(marker), "values.yaml": "a: " + marker, "a.env": "A=" + marker, "token": marker,
		"schema.json":        `{"const": "` + marker + `"}`,
		"kustomization.yaml": "resources: [a.yaml]",
		"chart/Chart.yaml":   "apiVersion: v2\nname: sub\nversion: 1.0.0", "chart/templates/a.yaml": configMap(marker),
	})
	abs := private.Dir
	up := strings.Repeat("../", 30) + abs[1:]
	const outside = "outside the repository"
	shown := configMap("{{ .Release.Name }}") + "data: {a: {{ toJson .Values | quote }}}"
	reading := func(expression string) files {
		return chart(configMap("{{ .Release.Name }}") + "data: {a: {{ " + expression + " | quote }}}")
	}
	kustomization := func(text string) files { return files{"a.yaml": configMap("a"), "kustomization.yaml": text} }
	depending := func(repository string) files {
		return chart("", "Chart.yaml", chartYAML+"dependencies: [{name: sub, version: 1.0.0, repository: '"+repository+"'}]")
	}
	options := func(text string) files { return chart(shown, "fleet.yaml", text) }
	attempts := map[string]attempt{
		"env":              {`"env" not defined`, reading(`env "PLANTED"`)},
		"expandenv":        {`"expandenv" not defined`, reading(`expandenv "$PLANTED"`)},
		"env-in-tpl":       {`"env" not defined`, reading(`tpl "{{ env \"PLANTED\" }}" .`)},
		"env-in-values":    {`"env" not defined`, options(`helm: {values: {a: '${ env "PLANTED" }'}}`)},
		"env-in-templated": {`"expandenv" not defined`, options(`helm: {templateValues: {a: '${ expandenv "$PLANTED" }'}}`)},
		"env-file-key":     {"", files{"kustomization.yaml": "configMapGenerator: [{name: bare, envs: [a.env]}]", "a.env": "PLANTED\n"}},
		"environ":          {outside, kustomization("configMapGenerator: [{name: a, files: [/proc/self/environ]}]")},
		"remote-base":      {"only a local repository", kustomization("resources: ['file://" + abs + "']")},
		"remote-git":       {"only a local repository", kustomization("resources: ['git::file://" + abs + "']")},
		"helm-charts":      {"not supported", kustomization("helmGlobals: {chartHome: " + abs + "}\nhelmCharts: [{name: chart}]")},
		"exec-plugin": {"would run a program", files{
			"kustomization.yaml": "generators: [g.yaml]",
			"g.yaml":             "apiVersion: a.example/v1\nkind: A\nmetadata:\n  name: a\n  annotations: {config.kubernetes.io/function: 'exec: {path: /usr/bin/env}'}",
		}},
		"schema-file":  {"not followed", chart(shown, "values.schema.json", `{"$ref": "file://`+abs+`/schema.json"}`)},
		"chart-file":   {"invalid source", options("helm: {chart: 'file://" + abs + "/chart'}")},
		"chart-repo":   {"invalid source", options("helm: {chart: sub, repo: 'file://" + abs + "'}")},
		"chart-git":    {"invalid source", options("helm: {chart: 'git::file://" + abs + "//chart'}")},
		"depend-git":   {"invalid source", depending("git::file://" + abs + "//chart")},
		"overlay-path": {"does not exist", files{"fleet.yaml": "yaml: {overlays: ['" + up + "']}"}},
	}
	for form, dir := range map[string]string{"abs": abs, "up": up} {
		for name, a := range map[string]attempt{
			"link-file":      {outside, files{"link a.yaml": dir + "/a.yaml"}},
			"link-folder":    {outside, files{"link more": dir}},
			"link-ignore":    {outside, files{"link .fleetignore": dir + "/token", "a.yaml": configMap("a")}},
			"link-values":    {outside, chart(shown, "link values.yaml", dir+"/values.yaml")},
			"link-in-chart":  {outside, chart(shown, "link token", dir+"/token")},
			"link-subchart":  {outside, chart(shown, "link charts/sub", dir+"/chart")},
			"link-generator": {outside, files{"kustomization.yaml": "configMapGenerator: [{name: a, files: [token]}]", "link token": dir + "/token"}},
			"values-file":    {outside, options("helm: {valuesFiles: ['" + dir + "/values.yaml']}")},
			"chart":          {outside, options("helm: {chart: '" + dir + "/chart'}")},
			"dependency":     {outside, depending("file://" + dir + "/chart")},
			"files-get":      {"", reading(`.Files.Get "` + dir + `/token"`)},
			"files-glob":     {"", reading(`(.Files.Glob "` + dir + `/*").AsConfig`)},
			"schema":         {"not followed", chart(shown, "values.schema.json", `{"$ref": "`+dir+`/schema.json"}`)},
			"resource":       {outside, kustomization("resources: ['" + dir + "/a.yaml']")},
			"base":           {outside, kustomization("resources: ['" + dir + "']")},
			"component":      {outside, kustomization("components: ['" + dir + "']")},
			"patch":          {outside, kustomization("resources: [a.yaml]\npatches: [{path: '" + dir + "/a.yaml'}]")},
			"generator-file": {outside, kustomization("secretGenerator: [{name: a, files: ['" + dir + "/token']}]")},
			"generator-env":  {outside, kustomization("configMapGenerator: [{name: a, envs: ['" + dir + "/a.env']}]")},
			"openapi":        {outside, kustomization("openapi: {path: '" + dir + "/token'}")},
			"plugin-file":    {outside, kustomization("generators: ['{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}, FILES: [\"" + dir + "/token\"]}']")},
			"kustomize-dir":  {"kustomize.dir", files{"fleet.yaml": "kustomize: {dir: '" + dir + "'}"}},
		} {
			attempts[name+"-"+form] = a
		}
	}
	t.Logf("%d attempts and two submodules", len(attempts))
	repo := gittest.NewRepo(t)
	for dir, a := range attempts {
		for name, target := range a.files {
			if name, isLink := strings.CutPrefix(name, "link "); isLink {
				repo.Symlink(filepath.Join(dir, name), target)
			}
		}
	}
	commit := repo.Commit("Reach out", flatten(attempts))
	url := gittest.NewHTTPServer(t, gittest.HTTPOptions{}).URL(repo)
	p := inNamespace(t, cluster, "markers")
	p.Env = append(p.Env, "PLANTED="+marker)

	absent := func(where, text string) {
		t.Helper()
		if strings.Contains(text, marker) || strings.Contains(text, base64.RawStdEncoding.EncodeToString([]byte(marker[:15]))) {
			t.Errorf("the marker is in %s:\n%s", where, text)
		}
	}
	run := func(args ...string) string {
		t.Helper()
		r := p.Run(t, args...)
		absent("the output of "+args[0], r.Stdout+r.Stderr)
		absent("the cluster", cluster.MustKubectl(t, "get", "configmaps,secrets,events,gitrepos,bundledeployments", "--all-namespaces", "-o", "json"))
		return r.Stdout + r.Stderr
	}
	once := []string{"agent", "--once", "--repo", url, "--name", "markers", "--log-level", "debug"}
	run(once...)
	judge(t, p, "markers", commit, attempts)
	// Here the links are real ones, on the disk that holds the marker.
	if out := run("lint", repo.Dir, "--path", "link-*"); strings.Count(out, outside) < 14 {
		t.Errorf("lint does not refuse each link:\n%s", out)
	}
	for _, address := range []string{private.URL(), abs} {
		repo := gittest.NewRepo(t)
		repo.Submodule("private", address, privateCommit)
		repo.Commit("Add a submodule", files{"fleet.yaml": ""})
		once[3] = gittest.NewHTTPServer(t, gittest.HTTPOptions{}).URL(repo)
		if out := run(once...); !strings.Contains(out, "submodule") {
			t.Errorf("the submodule at %s is not refused:\n%s", address, out)
		}
	}
}
