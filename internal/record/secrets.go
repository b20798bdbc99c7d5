package record

import (
	"regexp"
	"slices"
	"strings"

	"github.com/plumbline-gitops/plumbline/bundle"
	"github.com/plumbline-gitops/plumbline/bundle/manifest"
	"github.com/plumbline-gitops/plumbline/diff/object"
	"github.com/plumbline-gitops/plumbline/internal/redact"
)

// A value that is in none of the bundle's objects is remembered only within these numbers. A chart may
// list every Secret of a cluster, and draw a password at every commit.
const (
	maxCurrentSecrets = 1000
	maxFormerSecrets  = 100
)

// Secrets holds values from the Secrets that a bundle's renders read or made, so that an agent which
// judges from the record alone can hide them.
type Secrets struct {
	// Values begins with those of the newest render. Earlier ones follow, because they may come back
	// to a live object, as after "kubectl rollout undo".
	// They are bytes because JSON would spoil a string that is not UTF-8.
	Values [][]byte `json:"values,omitempty"`
}

func (s *Secrets) values() (values redact.Values) {
	if s == nil {
		return nil
	}
	for _, value := range s.Values {
		values = append(values, string(value))
	}
	return values
}

// Traced reports whether the record knows which of its values came from Secrets. A chart's record
// without the Secrets field does not: any of its texts may have come from lookup.
func (r *Record) Traced() bool {
	return r.Secrets != nil || r.Release == nil && (r.Operation == nil || r.Operation.Release == nil)
}

// Known returns what must be hidden in all output about the bundle.
func (r *Record) Known() redact.Known {
	known := redact.Known{Given: slices.Clone(r.Sensitive), Public: []string{r.Options.Namespace, r.Options.ReleaseName}}
	known.Found = r.Secrets.values()
	addObjects(&known, r.objects())
	if r.Operation != nil {
		known.Given = append(known.Given, r.Operation.Sensitive...)
	}
	return known
}

// AddTo adds what must be hidden of an operation that no record holds yet.
func (o *Operation) AddTo(known *redact.Known) {
	known.Given = append(known.Given, o.Sensitive...)
	addObjects(known, o.objects())
}

func addObjects(known *redact.Known, objects []Desired) {
	for _, d := range objects {
		known.Names = append(known.Names, d.Ref.Name, d.Ref.Namespace)
	}
	known.Found = append(known.Found, secretValues(objects)...)
}

// objects returns every version of every object and hook that the record holds.
func (r *Record) objects() (all []Desired) {
	for _, entry := range r.Inventory {
		for _, manifest := range entry.Versions() {
			all = append(all, Desired{Ref: entry.Ref, Manifest: manifest})
		}
	}
	for _, hook := range r.DeleteHooks {
		all = append(all, hook.Desired)
	}
	if r.Operation != nil {
		all = append(all, r.Operation.objects()...)
	}
	return all
}

func (o *Operation) objects() []Desired {
	all := slices.Concat(o.Desired, o.Previous)
	for _, hook := range o.Hooks {
		all = append(all, hook.Desired)
	}
	return all
}

func secretValues(objects []Desired) (values redact.Values) {
	for _, d := range objects {
		if !d.Ref.Is(object.Secret) {
			continue
		}
		if secret, err := Decode(d.Manifest); err == nil { // One that cannot be read is not shown either.
			values = append(values, redact.OfSecret(secret.Object)...)
		}
	}
	return values
}

// Learned returns the record's Secrets, with the values that a render read from Secrets or put into
// them. inherited holds objects that another tool rendered.
func (r *Record) Learned(rendered *bundle.Rendered, inherited []Desired) *Secrets {
	recorded := slices.Concat(r.objects(), inherited)
	former := slices.Concat(r.Secrets.values(), distinct(slices.Concat(r.Sensitive, secretValues(recorded))))
	untraced := inherited
	if !r.Traced() {
		untraced = recorded
	}
	// The Secrets may have changed since those objects were made, so any text that differs may be from one.
	if len(untraced) > 0 && (rendered.LookedUp().Asked || slices.ContainsFunc(rendered.Hooks, isSecretHook)) {
		var fresh redact.Values
		for _, obj := range rendered.All() {
			fresh = append(fresh, textsIn(obj.Object)...)
		}
		former = append(former, without(textsOf(untraced), fresh)...)
	}
	made := distinct(slices.Concat(rendered.SecretValues(), rendered.Sensitive))
	current := without(slices.Concat(made, distinct(rendered.LookedUp().Values)), nil)
	former = without(former, current)

	current, spareCurrent := firstShort(current, maxCurrentSecrets)
	former, spareFormer := firstShort(former, maxFormerSecrets)
	values := slices.Concat(current, former)
	if spare := slices.Concat(spareCurrent, spareFormer); len(spare) > 0 {
		values = append(values, spare.In(outsideSecrets(rendered, recorded))...)
	}
	secrets := &Secrets{}
	for _, value := range values {
		secrets.Values = append(secrets.Values, []byte(value))
	}
	return secrets
}

func isSecretHook(hook manifest.Hook) bool { return object.RefOf(hook.Unstructured).Is(object.Secret) }

// Texts returns the texts of the recorded objects that could be secret values.
func (r *Record) Texts() redact.Values { return textsOf(r.objects()) }

func textsOf(objects []Desired) (texts redact.Values) {
	for _, d := range objects {
		if d.Ref.Is(object.Secret) || d.Ref.Is(object.CRD) {
			continue
		}
		if obj, err := Decode(d.Manifest); err == nil { // One that cannot be read is not shown either.
			texts = append(texts, textsIn(obj.Object)...)
		}
	}
	return distinct(texts)
}

var fieldName = regexp.MustCompile(`^[a-z][a-zA-Z]*$`)

// textsIn returns the strings and keys in a part of an object. It leaves out what says which field or
// object a message is about: the names of fields, and of other names all but their random words.
func textsIn(tree any) (texts redact.Values) {
	switch tree := tree.(type) {
	case map[string]any:
		for key, member := range tree {
			if !fieldName.MatchString(key) {
				texts = append(texts, key)
			}
			if name, ok := member.(string); ok && slices.Contains([]string{"apiVersion", "kind", "name", "namespace"}, key) {
				texts = append(texts, redact.RandomWords(name)...)
			} else {
				texts = append(texts, textsIn(member)...)
			}
		}
	case []any:
		for _, item := range tree {
			texts = append(texts, textsIn(item)...)
		}
	case string:
		texts = redact.Values{tree}
	}
	return texts
}

// outsideSecrets returns the JSON of the objects that are no Secrets.
func outsideSecrets(rendered *bundle.Rendered, recorded []Desired) string {
	var text strings.Builder
	for _, obj := range rendered.All() {
		if !object.RefOf(obj.Unstructured).Is(object.Secret) {
			manifest, _ := Encode(obj.Unstructured) // One that cannot be encoded is not applied either.
			text.Write(manifest)
		}
	}
	for _, d := range recorded {
		if !d.Ref.Is(object.Secret) {
			text.Write(d.Manifest)
		}
	}
	return text.String()
}

func distinct(values []string) redact.Values {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}

// without returns values in their order, each once, less the empty one and those in others.
func without(values, others redact.Values) (rest redact.Values) {
	seen := map[string]bool{"": true}
	for _, other := range others {
		seen[other] = true
	}
	for _, value := range values {
		if !seen[value] {
			seen[value] = true
			rest = append(rest, value)
		}
	}
	return rest
}

// firstShort parts the first n values that are not long from the rest.
func firstShort(values redact.Values, n int) (first, rest redact.Values) {
	for _, value := range values {
		if len(first) < n && len(value) <= redact.LongValue {
			first = append(first, value)
		} else {
			rest = append(rest, value)
		}
	}
	return first, rest
}
