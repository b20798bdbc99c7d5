package bundle_test

import (
	"encoding/json"
	"fmt"
	"path"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/plumbline-gitops/plumbline/bundle"
)

// everyKind has a file of each kind that is read, and each has an effect on the objects.
var everyKind = files{
	"raw/fleet.yaml":                   "defaultNamespace: shop\nyaml:\n  overlays: [prod]\n",
	"raw/.fleetignore":                 "skipped.yaml\n",
	"raw/skipped.yaml":                 configMap("skipped"),
	"raw/a.yaml":                       configMap("a") + "data:\n  text: |\n    één\n    two\n",
	"raw/b.json":                       "{\n\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"b\"}}\n",
	"raw/templates/t.yaml":             configMap("t") + "data:\n  release: {{ .Release.Name }}\n",
	"raw/overlays/prod/c.yaml":         configMap("c"),
	"raw/overlays/prod/a_patch.yaml":   "data:\n  patched: é\n",
	"kust/fleet.yaml":                  "defaultNamespace: shop\n",
	"kust/kustomization.yaml":          "resources: [d.yaml]\npatches: [{path: p.yaml}]\nreplacements: [{path: r.yaml}]\ntransformers: [t.yaml]\nconfigurations: [c.yaml]\nconfigMapGenerator: [{name: e, envs: [e.env]}]\nnamePrefix: k-\n",
	"kust/d.yaml":                      configMap("d") + "data:\n  copy: none\n  name: also\n",
	"kust/p.yaml":                      configMap("d") + "data:\n  patched: é\n",
	"kust/r.yaml":                      "source: {name: d, fieldPath: data.patched}\ntargets: [{select: {name: d}, fieldPaths: [data.copy]}]\n",
	"kust/t.yaml":                      "apiVersion: builtin\nkind: LabelTransformer\nmetadata: {name: l}\nlabels: {a: b}\nfieldSpecs: [{path: metadata/labels, create: true}]\n",
	"kust/c.yaml":                      "namePrefix:\n- path: data/name\n",
	"kust/e.env":                       "A=é\nB=2\n",
	"helm/fleet.yaml":                  "helm:\n  valuesFiles: [prod.yaml]\n",
	"helm/prod.yaml":                   "prod: é\n",
	"helm/Chart.yaml":                  chartYAML,
	"helm/values.yaml":                 "own: |\n  é\n  two\n",
	"helm/values.schema.json":          "{\n\"required\": [\"own\"]}\n",
	"helm/.helmignore":                 "skipped.yaml\n",
	"helm/templates/skipped.yaml":      configMap("skipped"),
	"helm/templates/_helpers.tpl":      "{{ define \"lines\" -}}\none\ntwo\n{{- end }}\n",
	"helm/templates/f.yaml":            configMap("f") + "data:\n  values: {{ toJson .Values | quote }}\n  lines: {{ include \"lines\" . | quote }}\n",
	"helm/templates/j.json":            "{\n\"apiVersion\": \"v1\", \"kind\": \"ConfigMap\", \"metadata\": {\"name\": \"j\"}}\n",
	"helm/crds/g.yaml":                 configMap("g"),
	"helm/charts/sub/Chart.yaml":       "apiVersion: v2\nname: sub\nversion: 1.0.0\n",
	"helm/charts/sub/values.yaml":      "name: h\n",
	"helm/charts/sub/templates/h.yaml": configMap("{{ .Values.name }}"),
}

// result renders the bundle that holds a file. It returns the objects, and every warning and error.
func result(t *testing.T, f files, file string) (objects, messages string) {
	t.Helper()
	dir, _, _ := strings.Cut(file, "/")
	scan := scene{files: f, repo: bundle.Repo{Paths: []string{dir}}}.scan(t)
	b := scan.Bundles[0]
	d, err := b.For(bundle.Cluster{})
	var r *bundle.Rendered
	if err == nil {
		r, err = d.Render(t.Context(), bundle.Env{})
	}
	if err != nil {
		return "", err.Error()
	}
	var all []string
	for _, object := range r.Objects {
		data, err := json.Marshal(object.Object)
		equal(t, err, nil)
		all = append(all, string(data))
	}
	return fmt.Sprint(d.Options.Namespace, all), strings.Join(append(r.Warnings, b.Warnings...), "\n")
}

func isYAML(file string) bool { return path.Ext(file) == ".yaml" }

func isRead(file string) bool { return path.Base(file) != "skipped.yaml" }

func utf16(order unicode.Endianness) func(string) string {
	return func(text string) string {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
}

func crlf(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }

func TestEveryKindOfFileAsPeopleSaveIt(t *testing.T) {
	t.Parallel()
	anyText := map[string]func(string) string{
		"byte-order mark": func(text string) string { return "\ufeff" + text },
		"UTF-16":          utf16(unicode.LittleEndian),
		"UTF-16, big end": utf16(unicode.BigEndian),
		"CRLF":            crlf,
		"Notepad":         func(text string) string { return utf16(unicode.LittleEndian)(crlf(text)) },
		"blank lines":     func(text string) string { return "\n\n" + text + "\n\n" },
	}
	onlyYAML := map[string]func(string) string{
		"comments":        func(text string) string { return "# Über: {[\n" + text + "# The end" },
		"empty documents": func(text string) string { return "---\n# Nothing\n---\n" + text + "---\n---\n" },
		"document marks":  func(text string) string { return "---\n" + text + "...\n" },
	}
	count := 0
	for file, text := range everyKind {
		if !isRead(file) {
			continue
		}
		want, messages := result(t, everyKind, file)
		equal(t, messages, "")
		try := func(name string, f files) {
			count++
			if got, messages := result(t, f, file); got != want || messages != "" && !strings.Contains(messages, "which Fleet would not do") {
				t.Errorf("%s with %s: %s\ngot  %s\nwant %s", file, name, messages, got, want)
			}
		}
		for name, save := range anyText {
			try(name, everyKind.with(files{file: save(text)}))
		}
		for name, save := range onlyYAML {
			if isYAML(file) {
				try(name, everyKind.with(files{file: save(text)}))
			}
		}
		if extension := path.Ext(file); !strings.HasSuffix(file, "ignore") {
			upper := strings.TrimSuffix(file, extension) + strings.ToUpper(extension)
			f := everyKind.with(files{upper: text})
			delete(f, file)
			for _, referrer := range []string{"kust/kustomization.yaml", "helm/fleet.yaml"} {
				if list, found := f[referrer]; found && path.Dir(referrer) == path.Dir(file) {
					f[referrer] = strings.ReplaceAll(list, path.Base(file), path.Base(upper))
				}
			}
			try("an upper-case extension", f)
		}
	}
	t.Logf("%d saved forms", count)
}

func TestAChartEmbedsTheBytesThatHelmWould(t *testing.T) {
	for saved, want := range map[string]string{"\ufeffa\r\n\xff": "a\r\n\xff", "\xff\xfea\x00": "\xff\xfea\x00"} {
		s := scene{files: chartShowing(`.Files.Get "blob" | printf "%x"`).with(files{"blob": saved})}
		equal(t, s.shown(t), fmt.Sprintf(`"%x"`, want))
	}
}

func TestEveryKindOfFileNamesItsFaults(t *testing.T) {
	t.Parallel()
	count := 0
	for file, text := range everyKind {
		if !isRead(file) {
			continue
		}
		next := strings.Count(text, "\n") + 1
		try := func(content string, line int, cause string) {
			count++
			_, messages := result(t, everyKind.with(files{file: content}), file)
			inOutput := strings.Contains(messages, fmt.Sprintf("%s: line %d of rendered document", file, line))
			if !inOutput && !strings.Contains(messages, fmt.Sprintf("%s:%d: ", file, line)) || !strings.Contains(messages, cause) {
				t.Errorf("%s: want %q at line %d, got %q", file, cause, line, messages)
			}
		}
		try("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", 1, "Git LFS pointer")
		try(text+"<<<<<<< HEAD\n=======\n>>>>>>> main\n", next, "merge-conflict marker")
		try(crlf(text+"<<<<<<< HEAD\n=======\n>>>>>>> main\n"), next, "merge-conflict marker")
		try(text+"# caf\xe9\n", next, "not UTF-8")
		if isYAML(file) {
			try(text+"labels2:\n\ta: b\n", next+1, "tab")
			try(text+"repeated: 1\nrepeated: 2\n", next+1, `"repeated" is repeated`)
		}
	}
	t.Logf("%d faulty files", count)
}

func TestUnquotedTextIsNamedWhereAStringBelongs(t *testing.T) {
	for _, word := range []string{"yes", "1.10"} {
		label := "  labels:\n    v: " + word + "\n"
		for file, c := range map[string]struct{ content, place string }{
			"raw/fleet.yaml":                 {"labels:\n  v: " + word, ":2:"},
			"raw/a.yaml":                     {configMap("a") + label, ":6:"},
			"raw/templates/t.yaml":           {configMap("t") + label, ": line 6 "},
			"raw/overlays/prod/c.yaml":       {configMap("c") + label, ":6:"},
			"raw/overlays/prod/a_patch.yaml": {"metadata:\n" + label, ":3:"},
			"kust/kustomization.yaml":        {"resources: [d.yaml]\nimages:\n- name: a\n  newTag: " + word, ":4:"},
			"kust/d.yaml":                    {configMap("d") + label + "data: {copy: a}", ":6:"},
			"kust/p.yaml":                    {configMap("d") + label + "data: {patched: a}", ":6:"},
			"helm/fleet.yaml":                {"helm:\n  values:\n    tag: " + word, ":3:"},
			"helm/prod.yaml":                 {"image:\n  tag: " + word, ":2:"},
			"helm/values.yaml":               {"own: a\nimageTag: " + word, ":2:"},
			"helm/Chart.yaml":                {chartYAML + "appVersion: " + word, ":4:"},
			"helm/templates/f.yaml":          {configMap("f") + label, ": line 6 "},
			"helm/crds/g.yaml":               {configMap("g") + label, ":6:"},
		} {
			if _, messages := result(t, everyKind.with(files{file: c.content}), file); !strings.Contains(messages, file+c.place) || !strings.Contains(messages, "quote") {
				t.Errorf("%s in %s gives %q", word, file, messages)
			}
		}
	}
}

func TestPathsAnchorsAndOtherYAML(t *testing.T) {
	const dir = "Mes applications [é]"
	for _, kind := range []string{"raw", "kust", "helm"} {
		want, _ := result(t, everyKind, kind)
		f := files{}
		for name, text := range everyKind {
			if rel, found := strings.CutPrefix(name, kind+"/"); found {
				f[dir+"/"+rel] = strings.NewReplacer("[d.yaml]", "[dé d.yaml]", "[prod.yaml]", "[pré prod.yaml]").Replace(text)
			}
		}
		for from, to := range map[string]string{"d.yaml": "dé d.yaml", "prod.yaml": "pré prod.yaml", "b.json": "b é.json", "templates/f.yaml": "templates/f é.yaml"} {
			if text, found := f[dir+"/"+from]; found {
				delete(f, dir+"/"+from)
				f[dir+"/"+to] = text
			}
		}
		f[dir+"/fleet.yaml"] += "name: shop-" + kind + "\n"
		f[dir+"/docker-compose.yaml"] = "services: {web: {image: a}}\n"
		f[dir+"/ci/list.yml"] = "- hosts: all\n"
		got, messages := result(t, f, dir)
		equal(t, got+messages, want)
	}
	for file, text := range map[string]string{
		"raw/a.yaml":      "apiVersion: v1\nkind: ConfigMap\nmetadata: {<<: {name: &n a}}\ndata: {text: \"één\\ntwo\\n\"}",
		"kust/d.yaml":     "apiVersion: v1\nkind: ConfigMap\nmetadata: {<<: {name: d}}\ndata: {<<: [&a {copy: none}, *a], name: also}",
		"kust/r.yaml":     "source: {<<: &d {name: d}, fieldPath: data.patched}\ntargets: [{select: *d, fieldPaths: [data.copy]}]",
		"helm/prod.yaml":  "<<: [&a {prod: é}, *a]",
		"helm/Chart.yaml": "apiVersion: v2\nname: &n app\ndescription: *n\nversion: 1.0.0",
		"raw/fleet.yaml":  "<<: {defaultNamespace: shop}\nyaml: {overlays: [&o prod]}\nlabels: {a: *o}",
	} {
		want, _ := result(t, everyKind, file)
		got, messages := result(t, everyKind.with(files{file: text}), file)
		equal(t, got+messages, want)
	}
}
