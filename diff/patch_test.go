package diff

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/plumbline-gitops/plumbline/diff/rule"
)

// documents makes nested maps and lists, and patches that fit them.
type documents struct{ *rand.Rand }

func (d documents) text() any { return fmt.Sprint("v", d.IntN(1000)) }

func (d documents) key() string { return string(rune('a' + d.IntN(4))) }

func (d documents) value(depth int) any {
	switch kind := d.IntN(3); {
	case depth == 0 || kind == 0:
		return d.text()
	case kind == 1:
		return d.object(depth)
	}
	var list []any
	for range 1 + d.IntN(3) {
		list = append(list, d.value(depth-1))
	}
	return list
}

func (d documents) object(depth int) fields {
	object := fields{}
	for range 1 + d.IntN(4) {
		object[d.key()] = d.value(depth - 1)
	}
	return object
}

// somewhere returns a place below v: its pointer, its value and the map or list that holds it.
func (d documents) somewhere(v slot) (pointer string, found, parent slot, last string) {
	for {
		parent = v
		if keys := names(v); len(keys) > 0 {
			last = keys[d.IntN(len(keys))]
			v = v.field(last)
		} else {
			i := d.IntN(len(v.list()))
			last, v = strconv.Itoa(i), some(v.list()[i])
		}
		pointer += "/" + last
		if len(v.fields())+len(v.list()) == 0 || d.IntN(3) == 0 {
			return pointer, v, parent, last
		}
	}
}

// edit changes one text in place, or adds or deletes a key.
func (d documents) edit(v slot) {
	_, found, parent, last := d.somewhere(v)
	switch index, _ := strconv.Atoi(last); {
	case found.isMap():
		found.fields()["e"] = d.text()
	case found.isList():
	case parent.isList():
		parent.list()[index] = d.text()
	case d.IntN(3) == 0 && len(parent.fields()) > 1:
		delete(parent.fields(), last)
	default:
		parent.fields()[last] = d.text()
	}
}

func (d documents) operation(v slot) rule.OperationSpec {
	pointer, found, parent, last := d.somewhere(v)
	if index, _ := strconv.Atoi(last); parent.isList() && d.IntN(4) == 0 {
		pointer = pointer[:len(pointer)-len(last)] + strconv.Itoa(index-len(parent.list()))
	}
	op := rule.OperationSpec{Op: []string{"remove", "remove", "replace", "add", "move", "copy", "test"}[d.IntN(7)], Path: "/spec/selector" + pointer}
	switch op.Op {
	case "replace", "add":
		op.Value = json.RawMessage(encode(some(d.value(1))))
	case "test":
		op.Value = json.RawMessage(encode(found))
	case "move", "copy":
		from, _, _, _ := d.somewhere(v)
		op.From = "/spec/selector" + from
	}
	if parent.isList() && op.Op == "add" && d.IntN(3) == 0 {
		op.Path = op.Path[:strings.LastIndex(op.Path, "/")] + "/-"
	}
	return op
}

// fleetPatches runs operations on one side, with the library that Fleet uses.
func fleetPatches(t *testing.T, v slot, operations ...rule.OperationSpec) (slot, bool) {
	text, err := json.Marshal(operations)
	must(t, err)
	decoded, err := jsonpatch.DecodePatch(text)
	must(t, err)
	result, err := decoded.Apply([]byte(encode(v)))
	if err != nil {
		return slot{}, false
	}
	return parse(t, string(result)), true
}

// Fleet patches each side alone, and compares the results. Where that works on both sides, and no
// entry has shifted, the verdict must be the same.
func TestOperationsAgreeWithFleetsLibrary(t *testing.T) {
	agreed := map[bool]int{}
	for seed := range uint64(seeds(4000)) {
		d := documents{rand.New(rand.NewPCG(seed, 2))}
		// The selector is replaced whole, so that an added key is a difference too.
		git := some(fields{"spec": fields{"selector": d.object(3)}})
		live := clone(git)
		for range 1 + d.IntN(2) {
			d.edit(live.field("spec").field("selector"))
		}
		var operations []rule.OperationSpec
		patchedGit, patchedLive := git, live
		for range 1 + d.IntN(5) {
			if len(patchedGit.field("spec").field("selector").fields()) == 0 {
				break
			}
			op := d.operation(patchedGit.field("spec").field("selector"))
			// The library takes a missing source for null, and lets a value be moved into itself.
			_, sourceIsLive := fleetPatches(t, patchedLive, rule.OperationSpec{Op: "remove", Path: op.From})
			if op.From != "" && (!sourceIsLive || strings.HasPrefix(op.Path, op.From+"/")) {
				continue
			}
			nextGit, fitsGit := fleetPatches(t, patchedGit, op)
			nextLive, fitsLive := fleetPatches(t, patchedLive, op)
			if fitsGit && fitsLive {
				operations, patchedGit, patchedLive = append(operations, op), nextGit, nextLive
			}
		}
		want := patchedGit.equal(patchedLive)
		drift := underRules(t, versions{git: git, live: live}, rule.Spec{Operations: operations}).drift()
		if drift.Empty() != want {
			text, _ := json.Marshal(operations)
			t.Fatalf("seed %d: drift at %v, but Fleet says in sync: %t\n git %s\nlive %s\nrule %s", seed, pathsOf(drift), want, encode(git), encode(live), text)
		}
		if !git.equal(live) {
			agreed[want]++
		}
	}
	if agreed[true] < 200 || agreed[false] < 200 {
		t.Errorf("%d edits were hidden and %d were not, which tests too little", agreed[true], agreed[false])
	}
}
