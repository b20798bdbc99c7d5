package gate

import (
	"bytes"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/diff"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/record"
)

// PruneAnnotation with the value "true" lets an object be pruned that is normally kept. "false" keeps any object.
const PruneAnnotation = "plumbline.dev/prune"

const (
	resourcePolicy = "helm.sh/resource-policy"
	howToAllow     = "delete it by hand, or annotate it with " + PruneAnnotation + "=true"
	howToRecreate  = "annotate it in git with " + diff.RecreateAnnotation + `: "true"`
)

// OutlivesBundle reports whether an object is annotated to stay when it leaves git.
func OutlivesBundle(obj *object.Object) bool {
	return annotation(obj, resourcePolicy) == "keep" || annotation(obj, PruneAnnotation) == "false"
}

func allowed(r Request) bool { return says(r, PruneAnnotation, "true") }

func consents(r Request) bool {
	return r.Desired != nil && annotation(r.Desired, diff.RecreateAnnotation) == "true"
}

// says reports whether the live object, or git's last version of it, has an annotation.
func says(r Request, key, value string) bool {
	return annotation(r.Live, key) == value || slices.ContainsFunc(r.Entry.Versions(), func(manifest record.Manifest) bool {
		if !bytes.Contains(manifest, []byte(key)) { // This spares decoding nearly every object.
			return false
		}
		applied, err := record.Decode(manifest)
		return err == nil && annotation(applied, key) == value
	})
}

func annotation(obj *object.Object, key string) string {
	return strings.ToLower(strings.TrimSpace(object.Text(obj.Object, "metadata", "annotations", key)))
}
