package ui

import (
	"fmt"
	"strings"
	"testing"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func TestYAMLDiff(t *testing.T) {
	const web = "/spec/containers/[name=web]"
	lines := yamlDiff([]api.FieldStatus{
		{Path: "/metadata/labels/app.kubernetes.io~1name", Desired: `"web"`},
		{Path: "/metadata/labels/7", Live: `"true"`},
		{Path: web + "/image", Desired: `"nginx:1"`, Live: `"nginx:2"`},
		{Path: web + "/env/[name=DEBUG]", Live: `{"name":"DEBUG","value":"1"}`},
		{Path: "/spec/rules/0/script", Desired: `"a\nb\n"`, Live: `"a\nlong…`},
		{Path: "/data/file", Desired: `"a…`, Live: `"a…`, Diff: "@@ -9,3 +9,3 @@\n a\n-b\n+c\n d\n… cut here"},
		{Path: "/data/named", Desired: "…", Live: "…"},
		{Path: "(hidden)", Live: "9007199254740993"},
	})
	var got strings.Builder
	for _, line := range lines {
		mark := ""
		if line.field != nil {
			mark = " <"
		}
		fmt.Fprintf(&got, "\n%-4s|%s%s", line.side, line.text, mark)
	}
	const want = `
    |metadata:
    |  labels:
git |    app.kubernetes.io/name: web <
live|    "7": "true" <
    |spec:
    |  containers:
    |    - name: web
git |      image: nginx:1
live|      image: nginx:2 <
    |      env:
live|        - name: DEBUG
live|          value: "1" <
    |  rules:
    |    - # entry 0
git |      script: |
git |        a
git |        b
live|      script: "a\nlong… <
    |data:
    |  file:
    |    … line 9
    |    a
live|    b
git |    c <
    |    d
    |    … cut here
    |  named: … differs, and the status has no room for its values
live|(hidden): 9007199254740993 <`
	if got.String() != want {
		t.Errorf("got:%s\nwant:%s", got.String(), want)
	}
}

func FuzzYAMLDiffShowsBothSides(f *testing.F) {
	f.Add("/a/[b=c]/0/*", `{"a":[1]}`, `"cut`)
	f.Add("/", "null", "\x1b[2J")
	f.Fuzz(func(t *testing.T, path, desired, live string) {
		if desired == api.CutMark || live == api.CutMark {
			return // There is no value to show.
		}
		shown := map[side]bool{}
		for _, line := range yamlDiff([]api.FieldStatus{{Path: path, Desired: desired, Live: live}}) {
			shown[line.side] = true
		}
		if shown[inGit] != (desired != "") || shown[inLive] != (live != "") {
			t.Errorf("the sides shown are %v", shown)
		}
	})
}
