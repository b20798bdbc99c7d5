package helm

import (
	"strings"
	"testing"
	"text/template/parse"
)

func FuzzGuardedTemplateIsTheSameTemplate(f *testing.F) {
	for _, seed := range []string{`{{ tpl .a . }}`, "{{- tpl\n(print \")\" (tpl `}}` .)).x $ | quote -}}", `{{ define "a" }}{{ if tpl '"' . }}{{ end }}{{ end }}`} {
		f.Add(seed)
	}
	calls := func(text string) (count int, err error) {
		tree, trees := parse.New("fuzzed text"), map[string]*parse.Tree{}
		tree.Mode = parse.SkipFuncCheck
		_, err = tree.Parse(text, "", "", trees)
		var found []int
		for _, tree := range trees {
			findCalls(tree.Root, &found)
		}
		return len(found), err
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := calls(text)
		if err != nil {
			return
		}
		guarded := guardCalls(text)
		got, err := calls(guarded)
		if err != nil || got != want || len(guarded) != len(text)+want*len("("+guardFunc+" )") || strings.Count(guarded, "\n") != strings.Count(text, "\n") {
			t.Errorf("%q became %q, with %d of %d calls, %v", text, guarded, got, want, err)
		}
	})
}
