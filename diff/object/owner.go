package object

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The marks on every deployed object.
const (
	// RepoLabel filters watches. It never decides what is deleted.
	RepoLabel = "plumbline.dev/repo"
	// OwnerAnnotation names the bundle that last applied the object.
	OwnerAnnotation = "plumbline.dev/owner"
)

// Owner is a bundle, as seen from the whole cluster.
type Owner struct {
	// Namespace is the agent's namespace, which holds the bundle's record.
	Namespace, Repo, Bundle string
}

func (o Owner) String() string { return o.Namespace + "/" + o.Repo + "/" + o.Bundle }

// OwnerOf reads an object's mark.
func OwnerOf(object *Object) (Owner, bool) {
	parts := strings.SplitN(Text(object.Object, "metadata", "annotations", OwnerAnnotation), "/", 3)
	if len(parts) != 3 {
		return Owner{}, false
	}
	return Owner{parts[0], parts[1], parts[2]}, true
}

// Mark puts both marks on an object.
func (o Owner) Mark(object *Object) {
	// Labels or annotations that are not a map stay as they are, for the server to refuse.
	_ = unstructured.SetNestedField(object.Object, LabelValue(o.Repo), "metadata", "labels", RepoLabel)
	_ = unstructured.SetNestedField(object.Object, o.String(), "metadata", "annotations", OwnerAnnotation)
}

// Marks reports whether an object carries both marks.
func (o Owner) Marks(object *Object) bool {
	owner, _ := OwnerOf(object)
	return owner == o && Text(object.Object, "metadata", "labels", RepoLabel) == LabelValue(o.Repo)
}

// LabelValue returns name, or a digest of it when it cannot be a label's value.
func LabelValue(name string) string {
	if len(validation.IsValidLabelValue(name)) == 0 {
		return name
	}
	return Digest([]byte(name))
}

// Digest returns 32 hex digits that identify data.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
