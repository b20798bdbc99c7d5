package ui

import (
	"fmt"
	"path"

	api "github.com/plumbline-gitops/plumbline/api/v1alpha1"
)

func objectName(o api.ObjectReference) string { return o.Kind + " " + path.Join(o.Namespace, o.Name) }

// objectID identifies an object within a page.
func objectID(prefix string, o api.ObjectReference) string {
	return prefix + ":" + path.Join(o.APIVersion, o.Kind, o.Namespace, o.Name)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func andMore(n int, noun string) string {
	if n <= 0 {
		return ""
	}
	return ", and " + count(n, "more "+noun)
}
