package object

// Verb is a way to write an object.
type Verb string

// The ways to write.
const (
	Apply        Verb = "apply"
	Create       Verb = "create"
	Update       Verb = "update"
	UpdateStatus Verb = "update status"
)

// Write is one request that changes an object.
type Write struct {
	Verb   Verb
	Object *Object
}
