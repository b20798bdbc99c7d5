package rule

import (
	"slices"
	"strings"
	"testing"
)

var pointers = map[string]Pointer{
	"/":                       {{}},
	"/a~1b/~01":               {{Text: "a/b"}, {Text: "~1"}},
	"/list/*/0":               {{Text: "list"}, {Any: true}, {Text: "0"}},
	"/list[name=app]/image":   {{Text: "list"}, {Field: "name", Text: "app"}, {Text: "image"}},
	"/list/[name=app]":        {{Text: "list"}, {Field: "name", Text: "app"}},
	"/[mountPath=/a/b]/extra": {{Field: "mountPath", Text: "/a/b"}, {Text: "extra"}},
}

func TestParsePointer(t *testing.T) {
	for text, want := range pointers {
		if got, err := ParsePointer(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
}

func TestABadPointerGetsAHint(t *testing.T) {
	for text, hint := range map[string]string{
		"": "op: ignore", ".spec.replicas": `"/spec/replicas"`, "/a~b": "~0", "/list[0]": "/0", "/[name=app": "[name=app]", "/[name=]": "[name=app]",
	} {
		if _, err := ParsePointer(text); err == nil || !strings.Contains(err.Error(), hint) {
			t.Errorf("%q: got %v, want a hint with %s", text, err, hint)
		}
	}
}

func FuzzParsePointer(f *testing.F) {
	for text := range pointers {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		pointer, err := ParsePointer(text)
		if err != nil {
			return
		}
		if again, err := ParsePointer(pointer.String()); len(pointer) == 0 || err != nil || !slices.Equal(again, pointer) {
			t.Fatalf("%q is %#v, which is spelled %q and read back as %#v, %v", text, pointer, pointer, again, err)
		}
	})
}
